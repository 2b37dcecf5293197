// Package kernel holds the hot loops of the optimizer: a Go reference, the
// assembly generated from the formula in _asm, and one table of them.
//
// Every kernel gives the bits of the reference, NaN payloads aside. Nothing here
// validates: callers hand over buffers that are long enough and do not overlap.
package kernel

//go:generate go run -C _asm -tags purego .

import (
	"slices"
	"unsafe"

	"github.com/simdop/simdop/simd"
)

// Block is the most elements that one call should cover: assembly cannot be
// preempted, so this bounds how long the collector waits. The norm is summed in
// blocks of this size, so changing it changes results.
const Block = 1 << 14

// NormLanes is the number of partial sums within a block of the norm.
const NormLanes = 16

// Args is what a step reads and writes for one parameter. The pointers are to
// element 0, of the types that the kernel's Layout gives.
type Args struct {
	Value, Grad, M, V unsafe.Pointer
	VMax              unsafe.Pointer // with the flag AMSGrad
	Master            unsafe.Pointer // float32, if the layout has one
	Coefs             *Coefs
	Key               uint32 // from NoiseKey, if the layout rounds stochastically
}

type (
	// A stepFunc updates elements lo to hi, a positive multiple of its lanes.
	stepFunc func(a *Args, lo, hi int)
	// A squaresFunc sums the squares of elements lo to hi, a positive multiple of NormLanes.
	squaresFunc func(grad unsafe.Pointer, lo, hi int) float64
)

// routines is the assembly of one target.
type routines struct {
	vectorBytes int // 0 for one element at a time
	steps       map[Layout]stepFunc
	squares     map[Type]squaresFunc
}

// A Kernel is the code of one target for one layout.
type Kernel struct {
	Layout
	lanes      int
	body, tail stepFunc
	squares    squaresFunc
}

// For returns the kernel of a target that has passed [simd.Target.Check]. A routine
// that the target lacks comes from the next one down that has it, and last from
// the reference.
func For(t simd.Target, l Layout) Kernel { return choose(assembly, t, l) }

func choose(table map[simd.Target]routines, t simd.Target, l Layout) Kernel {
	k := Reference(l)
	if step := table[simd.Scalar].steps[l]; step != nil {
		k.tail = step
	}
	if r := pick(table, t, func(r routines) bool { return r.steps[l] != nil }); r.steps[l] != nil {
		k.body, k.lanes = r.steps[l], max(r.vectorBytes/l.Compute().Size(), 1)
	}
	if r := pick(table, t, func(r routines) bool { return r.squares[l.Value] != nil }); r.squares[l.Value] != nil {
		k.squares = r.squares[l.Value]
	}
	return k
}

// pick returns the best routines from t down that has accepts, or else Scalar's.
func pick(table map[simd.Target]routines, t simd.Target, has func(routines) bool) routines {
	all, t := simd.All(), simd.Pick(t)
	among := slices.DeleteFunc(all[slices.Index(all, t):], func(t simd.Target) bool { return !has(table[t]) })
	return table[simd.Pick(among...)]
}

// HasAssembly reports whether this build has t's own code.
func HasAssembly(t simd.Target) bool { return assembly[t].steps != nil }

// Reference returns the kernel in portable Go.
func Reference(l Layout) Kernel {
	return Kernel{Layout: l, lanes: 1, body: l.referenceStep, tail: l.referenceStep, squares: l.Value.referenceSquares}
}

// Step updates elements lo to hi.
func (k *Kernel) Step(a *Args, lo, hi int) {
	raceStep(k.Layout, a, lo, hi)
	if a.Coefs.shift(k.Compute()) != 0 {
		k.referenceStep(a, lo, hi)
		return
	}
	mid := lo + (hi-lo)&-k.lanes
	if lo < mid {
		k.body(a, lo, mid)
	}
	if mid < hi {
		k.tail(a, mid, hi)
	}
}

// SumSquares returns the sum of the squares of gradient elements lo to hi, in
// float64: whole groups of NormLanes lane by lane, the lanes folded in halves,
// and then the elements left over, in order.
func (k *Kernel) SumSquares(grad unsafe.Pointer, lo, hi int) float64 {
	raceRead(k.Value.Bytes(grad, lo, hi))
	var sum float64
	mid := lo + (hi-lo)&-NormLanes
	if lo < mid {
		sum = k.squares(grad, lo, mid)
	}
	for i := mid; i < hi; i++ {
		sum += k.Value.square(grad, i)
	}
	return sum
}
