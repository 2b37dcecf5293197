package main

import (
	"math"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// This file follows package format's packed.go, with a Pair in the upper half of each lane.

// A step divides the moments as they were before packing, which is more exact and saves
// unpacking them again. They wait for the later stages in two rings on the stack.
const (
	ringM = chosen + 1 + iota
	ringV

	ringVectors = 2 * lead // a power of two
)

// ringBytes is the size of one ring. An index need not be a multiple of the lanes,
// so a vector may hang over its end.
func (f *program) ringBytes() int { return (ringVectors + 1) * f.lanes * 4 }

// ringMask turns an index into a place in a ring.
func (f *program) ringMask() int { return ringVectors*f.lanes - 1 }

// frame is the bytes of stack that f needs, with room to start its rings on a cache line.
func (f *program) frame() int {
	for _, l := range f.layouts {
		if l.Moments == format.Packed {
			return (2*f.ringBytes() + 64 + 15) &^ 15
		}
	}
	return 0
}

// loadUnpacked gives a moment as it was stored within updatePacked, and elsewhere as that left it.
func (f *program) loadUnpacked(r rule.Role) value {
	if f.unpacked != nil {
		return f.unpacked[r]
	}
	ring := ringV
	if r == rule.FirstMoment {
		ring = ringM
	}
	return f.emit(instr{op: opLoad, array: ring, size: 4})
}

// updatePacked is updateMoments for moments that share an array.
func (f *program) updatePacked(l kernel.Layout, update func(store func(rule.Role, value))) {
	m, v := f.unpack(f.access(opLoadHigh, l, rule.FirstMoment))
	f.unpacked = map[rule.Role]value{rule.FirstMoment: m, rule.SecondMoment: v}
	update(func(r rule.Role, x value) { f.unpacked[r] = x })
	m, v, f.unpacked = f.unpacked[rule.FirstMoment], f.unpacked[rule.SecondMoment], nil
	f.emit(instr{op: opStore, args: []value{m}, array: ringM, size: 4})
	f.emit(instr{op: opStore, args: []value{v}, array: ringV, size: 4})
}

// A halfPacked is a vector's moments between the two stages of packing.
type halfPacked struct {
	y     value // v with its offset and its noise
	size  value // of m
	noise value
}

// pipelinesPacking reports whether f has registers to pack in two stages, each on its own vector.
func (f *program) pipelinesPacking() bool {
	return len(f.layouts) == 1 && f.layouts[0].Moments == format.Packed
}

// withPacking runs a formula's last stage, and then packs the same vector, from half if that is not nil.
//
// From unpacking to packing would be one chain, too long for a core to overlap with the next.
func (f *program) withPacking(half *halfPacked, lastStage func()) {
	if half == nil && f.pipelinesPacking() {
		half = f.beginPacking()
	}
	if half != nil {
		f.packingNoise = half.noise
	}
	if lastStage(); f.frame() == 0 {
		return
	}
	f.cases(rule.FirstMoment, func(l kernel.Layout) {
		if l.Moments == format.Packed && half == nil {
			f.endPacking(l, f.beginPacking())
		} else if l.Moments == format.Packed {
			f.endPacking(l, half)
		}
	})
}

// packAhead begins to pack the next vector into half, which it makes if it is nil.
func (f *program) packAhead(half *halfPacked) *halfPacked {
	if !f.pipelinesPacking() {
		return nil
	}
	if half == nil {
		half = &halfPacked{f.variable(), f.variable(), f.variable()}
	}
	next := f.beginPacking()
	f.set(half.y, next.y)
	f.set(half.size, next.size)
	f.set(half.noise, next.noise)
	return half
}

// How far the fields of a lane lie from their place in a float32.
const vShift, mShift = format.PairCut - 16, 16 + 9 - format.PairCut

func (f *program) field(pair value, mask format.Pair) value {
	return f.and(pair, f.literal(uint64(mask)<<16))
}

func (f *program) offsetOfM(pair value) value {
	return f.addInt(f.shiftLeft(f.field(pair, format.PairRootExponent), 4), f.number(format.PairLowestOffset))
}

func (f *program) unpack(pair value) (m, v value) {
	v = f.or(f.shiftLeft(f.field(pair, format.PairV), vShift), f.number(format.PairOffset))
	v = f.mul(f.sub(v, f.number(format.PairOffset)), f.number(1/format.PairScale))
	offset := f.offsetOfM(pair)
	m = f.sub(f.addInt(f.shiftRight(f.field(pair, format.PairM), mShift), offset), offset)
	return f.or(m, f.field(pair, format.PairSign)), v
}

func (f *program) beginPacking() *halfPacked {
	v := f.load(rule.SecondMoment)
	y := f.add(f.mul(v, f.number(format.PairScale)), f.number(format.PairOffset))
	noise := f.scramble(f.momentCounter)
	rounded := f.addInt(f.min(y, f.number(format.PairTop)), f.and(noise, f.literal(1<<format.PairCut-1)))
	rounded = f.max(rounded, f.zeroIfBelow(v, f.number(math.Inf(1)), v)) // which is v if that is not finite
	size := f.zeroIfBelow(f.number(format.PairTop), y, f.abs(f.load(rule.FirstMoment)))
	return &halfPacked{rounded, size, noise}
}

func (f *program) endPacking(l kernel.Layout, half *halfPacked) {
	f.advance(f.momentCounter)
	pair := f.field(f.shiftRight(half.y, vShift), format.PairV)
	size := f.zeroIfBelow(half.y, f.literal(uint64(math.Float32bits(format.PairOffset))+1<<format.PairCut), half.size)
	offset := f.offsetOfM(pair)
	size = f.min(f.add(size, offset), f.addInt(offset, f.literal(uint64(format.PairM)<<16>>mShift)))
	size = f.addInt(size, f.apply(opSubInt, f.shiftRight(half.noise, 32-format.PairCut), offset))
	pair = f.or(pair, f.field(f.load(rule.FirstMoment), format.PairSign))
	f.access(opStoreHigh, l, rule.FirstMoment, f.or(f.field(f.shiftLeft(size, mShift), format.PairM), pair))
}
