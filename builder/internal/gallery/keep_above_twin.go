package gallery

func keepAboveGo(x []int64, limit int64, out []int64) (kept int) {
	for _, value := range x {
		if value > limit {
			out[kept] = value
			kept++
		}
	}
	return kept
}
