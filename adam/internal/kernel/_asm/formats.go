package main

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

// A codec is a format as operations on vectors. It follows package format.
type codec struct {
	load, store op

	// The rest are nil where load and store do it all.
	widen   func(f *program, loaded value) value
	nearest func(f *program, x value) value        // prepares x for store, to round to nearest even
	random  func(f *program, x, noise value) value // or stochastically
	round   func(f *program, x value) value        // gives what would be loaded after nearest
}

// codec returns how f reads and writes a format.
func (f *program) codec(of format.Format) codec {
	if of == format.Float32 && f.double() {
		return codec{load: opLoadSingle, store: opStoreSingle}
	}
	return f.target.codec(of)
}

func (t target) codec(of format.Format) codec {
	switch {
	case of == format.BFloat16:
		return bfloat16
	case of == format.Float16 && t.has(float16s):
		return codec{load: opLoadFloat16, store: opStoreFloat16, round: func(f *program, x value) value { return f.apply(opThroughFloat16, x) }}
	case of == format.Float16:
		return softFloat16
	case of == format.Float8E4M3 && t.has(float16s):
		return codec{load: opLoadSignedBytes, widen: widenE4M3AsFloat16}
	case of == format.Float8E4M3:
		return codec{load: opLoadByte, widen: widenE4M3}
	case of == format.Float8E5M2 && t.has(float16s):
		return codec{load: opLoadSignedBytes, widen: widenE5M2AsFloat16}
	case of == format.Float8E5M2:
		return codec{load: opLoadByte, widen: widenFloat16}
	case of == format.Float32 || of == format.Float64:
		return codec{load: opLoad, store: opStore}
	}
	panic("no codec for " + of.String())
}

// Bfloat16 has no instructions that Go's assembler knows, and those in hardware flush subnormals.
var bfloat16 = codec{
	load: opLoadHigh, store: opStoreHigh, nearest: nearestBFloat16, random: (*program).carry,
	round: func(f *program, x value) value { return f.and(nearestBFloat16(f, x), f.literal(0xffff_0000)) },
}

func nearestBFloat16(f *program, x value) value {
	odd := f.and(f.shiftRight(x, 16), f.literal(1))
	return f.carry(x, f.addInt(odd, f.literal(0x7fff)))
}

// carry adds a 16-bit amount to the bits of x, so that its upper half is a
// rounded bfloat16. A NaN gets none, which could carry into its sign.
func (f *program) carry(x, amount value) value {
	if f.onlyNarrowNaNs() {
		return f.addInt(amount, x)
	}
	return f.addInt(f.zeroIfNaN(x, amount), x)
}

// onlyNarrowNaNs reports whether all that f loads is bfloat16 or packed. The lower half of
// each NaN is then zero, also after arithmetic, so it cannot carry.
func (f *program) onlyNarrowNaNs() bool {
	return !slices.ContainsFunc(f.layouts, func(l kernel.Layout) bool { return f.isMove || !isNarrow(l) })
}

func isNarrow(l kernel.Layout) bool {
	return l.Value == format.BFloat16 && l.Grad == format.BFloat16 && l.Moments.Size() == 2 && !l.Master
}

// inBothHalves returns a literal with the same 16 bits in each half of a lane.
func (f *program) inBothHalves(bits uint64) value { return f.literal(bits<<16 | bits) }

// An E5M2 is the upper byte of a float16.
func widenE5M2AsFloat16(f *program, codes value) value {
	return f.apply(opWidenFloat16, f.apply(opMulHalves, codes, f.inBothHalves(1<<8)))
}

// widenE4M3AsFloat16 puts each code into a float16's fields, where the bias is 8 more.
func widenE4M3AsFloat16(f *program, codes value) value {
	const lowestBit, topOfExponent = 1 << 7, 1 << 14
	h := f.apply(opMulHalves, codes, f.inBothHalves(lowestBit))
	// The top of the exponent is now a copy of the sign, and must be 1 for a NaN alone. A NaN is
	// all ones, so only there does counting up carry into that bit, and make the two differ.
	// A carry out of one half of a lane ends in the zeros at the bottom of the other.
	next := f.addInt(h, f.inBothHalves(lowestBit))
	h = f.xor(f.and(next, f.inBothHalves(topOfExponent)), h)
	return f.mul(f.apply(opWidenFloat16, h), f.number(1<<8))
}

// softFloat16 is for a target with no conversion instruction. No operand is ever
// subnormal unless a weight is.
var softFloat16 = codec{
	load: opLoadHigh, store: opStoreHigh, widen: widenFloat16, nearest: narrowFloat16,
	round: func(f *program, x value) value { return widenFloat16(f, narrowFloat16(f, x)) },
}

const (
	signBit      = 0x8000_0000
	exponentBits = 0x7f80_0000

	float16Rebias    = (127 - 15) << 23
	float16MinNormal = 0x1p-14
	float16Overflow  = 0x1p16
)

func widenFloat16(f *program, h value) value { return widenFloat(f, h, 5, float16Overflow) }

// The one code that would be 480 is NaN.
func widenE4M3(f *program, h value) value { return widenFloat(f, h, 4, 480) }

// widenFloat takes a float with so many bits of exponent, in the upper half of h. The codes
// that would be notFinite or more are Inf and NaN.
func widenFloat(f *program, h value, exponentWidth uint64, notFinite float64) value {
	bias := uint64(1)<<(exponentWidth-1) - 1
	minNormal := math.Ldexp(1, 1-int(bias))
	// n is right for a normal number. A subnormal one has gained a leading 1, and is then 2n - minNormal.
	n := f.addInt(f.shiftRight(f.and(h, f.literal(0x7fff_0000)), 8-exponentWidth), f.literal((127-bias)<<23))
	size := f.min(n, f.sub(f.add(n, n), f.number(minNormal)))
	size = f.or(size, f.zeroIfBelow(n, f.number(notFinite), f.literal(exponentBits)))
	return f.or(size, f.and(h, f.literal(signBit)))
}

func narrowFloat16(f *program, x value) value {
	// Adding a number that is 2^13 times as large rounds the last 13 bits away.
	size := f.min(f.abs(x), f.number(float16Overflow))
	large := f.mul(f.max(f.and(size, f.literal(exponentBits)), f.number(float16MinNormal)), f.number(0x1p13))
	size = f.sub(f.add(size, large), large)
	n := f.max(size, f.mul(f.add(size, f.number(float16MinNormal)), f.number(0.5)))
	h := f.shiftLeft(f.addInt(n, f.literal(1<<32-float16Rebias)), 3)
	const quietBit = 0x0200_0000
	h = f.or(h, f.xor(f.zeroIfNaN(x, f.literal(quietBit)), f.literal(quietBit)))
	return f.or(h, f.and(x, f.literal(signBit)))
}
