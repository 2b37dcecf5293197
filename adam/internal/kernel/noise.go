package kernel

import "github.com/simdop/simdop/adam/internal/rule"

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

// noise returns the random bits that round element i of the buffer with role r.
//
// One multiplication is enough. The key is fully mixed and each element's noise
// is a bijection of it, so an element sees uniform noise, independent from step
// to step, which is what makes rounding unbiased. The scrambling has only to
// hide the pattern between neighbours.
func noise(key uint32, i int, r rule.Role) uint16 {
	bits := noiseBits(key, i)
	switch r {
	case rule.Value:
		return uint16(scramble(bits) >> 16)
	case rule.FirstMoment:
		return uint16(bits >> 16)
	}
	return uint16(bits) // a second moment and its maximum share it, so that they keep their order
}

// noiseBits returns all the random bits of element i. Packed moments take them whole.
func noiseBits(key uint32, i int) uint32 { return scramble(KeyFrom(key, i)) }

func scramble(x uint32) uint32 { return (x ^ x>>16) * NoiseMultiplier }

// KeyFrom returns the key that gives element 0 the noise that key gives element i.
func KeyFrom(key uint32, i int) uint32 { return key + uint32(i)*NoiseStride }
