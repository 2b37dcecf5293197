package calls

func copiesGo(to, from []uint8, calls int) { movesGo(to, from, calls) }

func movesGo(to, from []uint8, calls int) {
	for range calls {
		copy(to, from)
	}
}

func clearsGo(to []uint8, calls int) {
	for range calls {
		clear(to)
	}
}

func busyGo(rounds int) {
	for range rounds {
	}
}

func busyLongGo(rounds int) { busyGo(rounds) }
