package format

import "math"

// A Pair is an element of [Packed]: Adam's two moments in 16 bits. From the top they are
// the sign of m, six bits of its size, and nine bits of v.
//
// Each is a small float with two bits of mantissa. A power of two, its offset, is added
// before it is cut short. That spaces the lowest codes evenly down to zero, as subnormal
// numbers are, and needs no special case. Adam keeps m within a bounded multiple of the root
// of v, so m's offset follows from v's exponent, and four bits of exponent are enough for it.
type Pair uint16

// The constants of the encoding, which the assembly shares.
const (
	PairSign, PairM, PairV Pair = 0x8000, 0x7e00, 0x01ff
	PairRootExponent       Pair = 0x01f8 // all but the last bit of v's exponent

	// PairCut is how many bits of a float32 are cut off.
	PairCut = 21

	// v is kept as v*PairScale + PairOffset, a float32 from 2 up, so that Inf and NaN keep their codes.
	PairScale, PairOffset = 0x1p85, 2
	PairTop               = 0x1.cp127 // the largest finite one

	// PairLowestOffset is m's offset for the smallest v: 2^-7 of the root of v's own.
	PairLowestOffset = 0x1p-49

	// PairUnit is what a step keeps m multiplied by. The bits of m's offset are then those of v, halved.
	PairUnit = 0x1p-63 / PairLowestOffset

	// PairRatio is a size of m over the root of v that fits whatever v is.
	PairRatio = 200
	// PairRoot is about the root of the smallest v that is not zero.
	PairRoot = 1e-13
)

// offset returns the bits of m's offset.
func (p Pair) offset() uint32 {
	return uint32(p&PairRootExponent)<<20 + math.Float32bits(PairLowestOffset)
}

// Moments returns what p holds, exactly. If v is NaN, so is m.
func (p Pair) Moments() (m, v float32) {
	v = (math.Float32frombits(uint32(p&PairV)<<PairCut|math.Float32bits(PairOffset)) - PairOffset) / PairScale
	if v != v {
		return float32(math.NaN()), float32(math.NaN())
	}
	m = math.Float32frombits(uint32(p&PairM>>9)<<PairCut+p.offset()) - math.Float32frombits(p.offset())
	if p&PairSign != 0 {
		m = -m
	}
	return m, v
}

// RandomPair rounds both moments stochastically. m is dropped where v becomes zero or does
// not fit, since what is left of v would no longer hold the next step back.
func RandomPair(m, v float32, noise uint32) Pair {
	p, fits := packV(v, noise>>(32-PairCut))
	if !fits {
		m = float32(math.Copysign(0, float64(m)))
	}
	return p.withM(m, noise&(1<<PairCut-1))
}

// NearestPair rounds v, and then m, to nearest. It undoes [Pair.Moments].
func NearestPair(m, v float32) Pair {
	const half = 1 << (PairCut - 1)
	if m != m {
		v = m
	}
	p, _ := packV(max(v, 0), half)
	return p.withM(m, half)
}

// packV adds an amount to the bits of v before it cuts them. A finite v saturates.
func packV(v float32, amount uint32) (p Pair, fits bool) {
	y := float32(v*PairScale) + PairOffset
	if v <= math.MaxFloat32 {
		return Pair((math.Float32bits(min(y, PairTop))+amount)>>PairCut) & PairV, y <= PairTop
	}
	return Pair(math.Float32bits(y)>>PairCut) & PairV, false
}

// withM is packV for m, which saturates too.
func (p Pair) withM(m float32, amount uint32) Pair {
	sign := Pair(math.Float32bits(m)>>16) & PairSign
	if p == 0 || m != m {
		return p | sign
	}
	y := float32(math.Abs(float64(m))) + math.Float32frombits(p.offset())
	code := min((math.Float32bits(y)+amount-p.offset())>>PairCut, uint32(PairM>>9))
	return p | Pair(code)<<9 | sign
}

// roundV is [Format.Round] for the second moment. What is above the range counts as infinite.
func roundV(v float64) float64 {
	if v > PairTop/PairScale {
		return math.Inf(1)
	}
	_, rounded := NearestPair(0, float32(v)).Moments()
	return float64(rounded)
}
