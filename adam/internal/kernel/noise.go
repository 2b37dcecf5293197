package kernel

import "github.com/simdop/simdop/adam/internal/rule"

// Constants of the rounding noise. Both are odd, so multiplying loses nothing.
const (
	NoiseStride     = 0x9e3779b9 // 2^32 over the golden ratio
	NoiseMultiplier = 0x9e37     // 2^16 over it
)

// NoiseKey returns the key for one step of the parameter whose name has the
// given hash.
func NoiseKey(seed, name uint64, step int64) uint32 {
	return uint32(mix64(mix64(mix64(seed)^name) + uint64(step)))
}

// mix64 is the output function of SplitMix64.
func mix64(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// KeyFrom returns the counter of element i. As a key, it gives element 0 that element's noise.
//
// A counter needs no hash. The key is fully mixed and new at each step, so each element's
// counter is uniform, and independent from step to step. That makes rounding unbiased.
func KeyFrom(key uint32, i int) uint32 { return key + uint32(i)*NoiseStride }

// noise returns the bits of a counter that round the array with role r. Any two of an element's
// three are independent. The value's are also scrambled, so that neighbouring weights move independently.
func noise(counter uint32, r rule.Role) uint16 {
	high, low := uint16(counter>>16), uint16(counter)
	switch r {
	case rule.Value:
		return (high ^ low) * NoiseMultiplier
	case rule.FirstMoment:
		return high
	}
	return low // a second moment and its maximum share it, so that they keep their order
}
