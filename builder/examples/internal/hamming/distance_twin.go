package hamming

import "math/bits"

func distanceGo(a, b []uint8) (total uint64) {
	for i := range a {
		total += uint64(bits.OnesCount8(a[i] ^ b[i]))
	}
	return total
}
