package half

import "math"

// Float16 is IEEE 754 binary16: 11 significant bits, and no finite value above 65504.
type Float16 struct{ bits uint16 }

const (
	droppedBits = 23 - 10          // of a float32's fraction
	rebias      = (127 - 15) << 23 // between the two exponents
)

// ToFloat16 rounds f to nearest, ties to even, so that 65520 and above become
// Inf. A NaN stays a NaN.
func ToFloat16(f float32) Float16 {
	b := math.Float32bits(f)
	var h uint32
	switch abs := b &^ signBit; {
	case abs > infBits:
		h = 0x7e00 | abs>>droppedBits&0x03ff
	case abs >= (127+16)<<23:
		h = 0x7c00
	case abs >= (127-14)<<23:
		h = shiftToEven(abs-rebias, droppedBits)
	case abs >= (127-25)<<23: // subnormal: a count of 2^-24
		h = shiftToEven(abs&(1<<23-1)|1<<23, 126-abs>>23)
	}
	return Float16{uint16(b&signBit>>16 | h)}
}

// Float16FromBits returns the number with the encoding b.
func Float16FromBits(b uint16) Float16 { return Float16{b} }

// Float32 returns h exactly.
func (h Float16) Float32() float32 {
	var b uint32
	switch abs := uint32(h.bits & 0x7fff); {
	case abs >= 0x7c00:
		b = infBits | abs<<droppedBits
	case abs >= 0x0400:
		b = abs<<droppedBits + rebias
	default:
		b = math.Float32bits(float32(abs) * 0x1p-24)
	}
	return math.Float32frombits(uint32(h.bits&0x8000)<<16 | b)
}

// Bits returns the encoding of h.
func (h Float16) Bits() uint16 { return h.bits }

// String formats h as the float32 that it equals.
func (h Float16) String() string { return format(h.Float32()) }
