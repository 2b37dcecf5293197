package gallery

import "github.com/simdop/simdop/adam/half"

// dotFloat16Go is what [DotFloat16] calls where the C does not run, once it has checked the lengths.
// The two add in different orders, so they agree up to rounding.
func dotFloat16Go(a, b []uint16) (sum float32) {
	for i := range a {
		sum += half.Float16FromBits(a[i]).Float32() * half.Float16FromBits(b[i]).Float32()
	}
	return sum
}
