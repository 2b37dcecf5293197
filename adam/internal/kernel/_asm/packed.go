package main

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// This file follows package format's packed.go, with a Pair in the upper half of each lane.
// A step has m times format.PairUnit, so that m's offset is just v's bits halved.

// A step divides the moments as they were before packing, which is more exact and saves
// unpacking them again. They wait for the later stages in two rings on the stack, of lead
// vectors each: a turn packs one vector, and then accumulates another into its place.
const (
	ringM = chosen + 1 + iota
	ringV
)

// ringBytes is the size of one ring. An index need not be a multiple of the lanes,
// so a vector may hang over its end.
func (f *program) ringBytes() int { return (lead + 1) * f.lanes * 4 }

// ringMask turns an index into a place in a ring.
func (f *program) ringMask() int { return lead*f.lanes - 1 }

func (f *program) packs() bool {
	return slices.ContainsFunc(f.layouts, func(l kernel.Layout) bool { return l.Moments.IsPair() })
}

func (f *program) onlyPacks() bool {
	return !slices.ContainsFunc(f.layouts, func(l kernel.Layout) bool { return !l.Moments.IsPair() })
}

// frame is the bytes of stack that f needs, with room to start its rings on a cache line.
func (f *program) frame() int {
	if !f.packs() {
		return 0
	}
	return (2*f.ringBytes() + 64 + 15) &^ 15
}

// loadUnpacked gives a moment as it was stored within updatePacked, and elsewhere as that left it.
func (f *program) loadUnpacked(r rule.Role) value {
	if f.unpacked != nil {
		return f.unpacked[r]
	}
	return f.emit(instr{op: opLoad, array: ringOf(r), size: 4})
}

func ringOf(r rule.Role) rule.Role {
	if r == rule.FirstMoment {
		return ringM
	}
	return ringV
}

// updatePacked is updateMoments for moments that share an array.
func (f *program) updatePacked(l kernel.Layout, update func(store func(rule.Role, value))) {
	m, v := f.unpack(f.loadPair(l))
	f.unpacked = map[rule.Role]value{rule.FirstMoment: m, rule.SecondMoment: v}
	update(func(r rule.Role, x value) { f.emit(instr{op: opStore, args: []value{x}, array: ringOf(r), size: 4}) })
	f.unpacked = nil
}

const (
	// How far the fields of a lane lie from their place in a float32.
	vShift, mShift = format.PairCut - 16, 16 + 9 - format.PairCut

	// The fields, at that place.
	vBits, mBits = uint64(format.PairV) << 16 << vShift, uint64(format.PairM) << 16 >> mShift
)

func (f *program) unpack(pair value) (m, v value) {
	y := f.or(f.and(f.shiftLeft(pair, vShift), f.literal(vBits)), f.number(format.PairOffset))
	offset := f.and(f.shiftRight(y, 1), f.literal(0x3f80_0000))
	v = f.scaleAndAdd(y, f.number(1/format.PairScale), f.number(-format.PairOffset/format.PairScale))
	size := f.sub(f.addInt(f.and(f.shiftRight(pair, mShift), f.literal(mBits)), offset), offset)
	return f.or(size, f.and(pair, f.literal(signBit))), v
}

// packIfPacked follows a formula's last stage, and stores the same vector's moments.
func (f *program) packIfPacked() {
	if !f.packs() {
		return
	}
	f.cases(rule.FirstMoment, func(l kernel.Layout) {
		if l.Moments.IsPair() {
			f.pack(l)
		}
	})
}

func (f *program) pack(l kernel.Layout) {
	noiseOfV := func() value { return f.shiftRight(f.counter, 32-format.PairCut) }
	scaledV := func() value {
		return f.scaleAndAdd(f.loadUnpacked(rule.SecondMoment), f.number(format.PairScale), f.number(format.PairOffset))
	}
	y := scaledV()
	size := f.abs(f.loadUnpacked(rule.FirstMoment))
	rounded := f.addInt(noiseOfV(), y)
	f.rarely(f.number(format.PairTop), y, func() {
		// v saturates, and then m is dropped. Inf and NaN get no noise, and stay what they are.
		y := scaledV()
		f.set(size, f.zeroIfBelow(f.number(format.PairTop), y, size))
		saturated := f.addInt(f.min(y, f.number(format.PairTop)), noiseOfV())
		f.set(rounded, f.max(saturated, f.loadUnpacked(rule.SecondMoment)))
	})

	// Times 2 over its offset, m is coded as v is. Those are the bits of the offset's exponent inverted.
	twoOverOffset := f.apply(opAndNot, f.shiftRight(rounded, 1), f.literal(0x5f80_0000))
	size = f.scaleAndAdd(size, twoOverOffset, f.number(2))
	size = f.addInt(size, f.and(f.counter, f.literal(1<<format.PairCut-1)))
	size = f.shiftLeft(f.apply(opMinHigh, size, f.literal(uint64(math.Float32bits(2))+mBits)), mShift)
	lowestV := uint64(math.Float32bits(format.PairOffset)) + 1<<format.PairCut
	size = f.zeroIfBelow(rounded, f.literal(lowestV), size)

	m := f.or(f.and(f.loadUnpacked(rule.FirstMoment), f.literal(signBit)), size)
	f.access(opStoreHigh, l, rule.FirstMoment, f.blend(f.shiftRight(rounded, vShift), m, uint64(format.PairV)<<16))
}
