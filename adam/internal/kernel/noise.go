package kernel

import "math"

// Constants of the rounding noise. Both are odd, so multiplying loses nothing.
const (
	NoiseStride     = 0x9e3779b9 // 2^32 over the golden ratio
	NoiseMultiplier = 0x7feb352d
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

// noise returns 32 random bits for element i.
//
// One multiplication is enough. The key is fully mixed and each element's noise
// is a bijection of it, so an element sees uniform noise, independent from step
// to step, which is what makes rounding unbiased. The scrambling has only to
// hide the pattern between neighbours.
func noise(key uint32, i int) uint32 { return scramble(key + uint32(i)*NoiseStride) }

func scramble(x uint32) uint32 { return (x ^ x>>16) * NoiseMultiplier }

// roundStochastic returns the bits of a bfloat16 beside x: the one further from
// zero with a probability of how far x is towards it. A NaN must be quiet, as
// every result of arithmetic is.
func roundStochastic(x float32, noise uint16) uint16 {
	if x != x {
		noise = 0
	}
	return uint16((math.Float32bits(x) + uint32(noise)) >> 16)
}
