package format

import (
	"math"
	"unsafe"

	"github.com/simdop/simdop/adam/half"
)

// This file has the two 8-bit floats of the Open Compute Project. Every number of theirs
// is a float16 and a bfloat16 too.

// loadE5M2 reads what is the upper byte of a float16.
func loadE5M2(p unsafe.Pointer) float64 {
	code := uint16(*(*uint8)(p))
	return float64(half.Float16FromBits(code << 8).Float32())
}

// loadE4M3 reads four bits of exponent with a bias of 7, and three of fraction. There is no
// infinity, and only all ones is a NaN.
func loadE4M3(p unsafe.Pointer) float64 {
	code := uint16(*(*uint8)(p))
	sign, magnitude := code&0x80, code&0x7f
	if magnitude == 0x7f {
		return math.NaN()
	}
	// In a float16's fields, subnormals stay subnormal, and the bias is 8 more.
	return float64(half.Float16FromBits(sign<<8|magnitude<<7).Float32()) * (1 << 8)
}
