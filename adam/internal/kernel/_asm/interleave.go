package main

import (
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Where every array is 16 bits wide, a program can be interleaved. A register's worth of
// memory then makes two vectors: first its even elements, and then its odd ones. They
// widen with a shift and a mask, and need no shuffle.

// isOdd reports whether the vector that is being emitted has the odd elements.
func (f *program) isOdd() bool { return f.ahead/f.lanes%2 == 1 }

// accessBoth emits an operation on the memory of both vectors.
func (f *program) accessBoth(o op, r rule.Role, args ...value) value {
	x := f.emit(instr{op: o, args: args, array: r, size: 2})
	if f.isOdd() {
		f.code[x].ahead -= f.lanes
	}
	return x
}

// accessInterleaved does the work of opLoadHigh, opStoreHigh and opClear.
// The even vector leaves all writing to the odd one.
func (f *program) accessInterleaved(o op, r rule.Role, args ...value) value {
	switch {
	case o == opLoadHigh && f.isOdd():
		return f.and(f.accessBoth(opLoad, r), f.literal(0xffff_0000))
	case o == opLoadHigh:
		return f.shiftLeft(f.accessBoth(opLoad, r), 16)
	case o == opStoreHigh && f.isOdd():
		f.accessBoth(opStore, r, f.apply(opJoinHalves, f.evenLanes[r], args[0]))
	case o == opStoreHigh:
		f.evenLanes[r] = f.shiftRight(args[0], 16)
	default:
		f.accessBoth(opStore, r, f.literal(0))
	}
	return none
}

// loadPair is opLoadHigh for packed moments, whose lower half may be anything.
func (f *program) loadPair(l kernel.Layout) value {
	if f.interleaved && f.isOdd() {
		return f.accessBoth(opLoad, rule.FirstMoment)
	}
	return f.access(opLoadHigh, l, rule.FirstMoment)
}

// toNextVector returns how many elements on the next vector starts.
func (f *program) toNextVector() int {
	switch {
	case !f.interleaved:
		return f.lanes
	case f.isOdd():
		return 2*f.lanes - 1
	}
	return 1
}
