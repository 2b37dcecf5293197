// Package half holds the two 16-bit floating-point types that models are stored
// in, and their conversions to and from float32.
//
// Both are structs, so that a+b and float32(a), which would work on the bits,
// do not compile. Each takes two bytes, and its zero value is +0.
package half

import (
	"math"
	"strconv"
)

// Parts of a float32.
const (
	signBit = 0x8000_0000
	infBits = 0x7f80_0000
)

// BFloat16 is the upper half of a float32: the same range, with 8 significant bits.
type BFloat16 struct{ bits uint16 }

// ToBFloat16 rounds f to nearest, ties to even. A NaN stays a NaN.
func ToBFloat16(f float32) BFloat16 {
	b := math.Float32bits(f)
	if b&^signBit > infBits {
		// Rounding could carry a NaN into the sign, and truncating could leave Inf.
		return BFloat16{uint16(b>>16) | 0x0040}
	}
	return BFloat16{uint16(shiftToEven(b, 16))}
}

// BFloat16FromBits returns the number with the encoding b.
func BFloat16FromBits(b uint16) BFloat16 { return BFloat16{b} }

// Float32 returns h exactly.
func (h BFloat16) Float32() float32 { return math.Float32frombits(uint32(h.bits) << 16) }

// Bits returns the encoding of h.
func (h BFloat16) Bits() uint16 { return h.bits }

// String formats h as the float32 that it equals.
func (h BFloat16) String() string { return format(h.Float32()) }

// shiftToEven returns b / 2^n, rounded to nearest, ties to even.
func shiftToEven(b, n uint32) uint32 { return (b + (1<<(n-1) - 1) + b>>n&1) >> n }

func format(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }
