package gallery

func findSeparatorsGo(text []uint8, quoted bool, offsets []int) Separators {
	count := 0
	for i, c := range text {
		if c == '"' {
			quoted = !quoted
		} else if !quoted && (c == ',' || c == '\n') {
			offsets[count] = i
			count++
		}
	}
	return Separators{Count: count, Quoted: quoted}
}
