package gallery

import "math/bits"

func hammingDistanceGo(a, b []uint8) (total uint64) {
	for i := range a {
		total += uint64(bits.OnesCount8(a[i] ^ b[i]))
	}
	return total
}
