// Package kernel holds the hot loops of the optimizer, and finds the one for a plan
// and a target: assembly that the program in _asm writes, or else a Go reference.
//
// Every kernel gives the bits of the reference, NaN payloads aside. Nothing here
// validates: callers hand over arrays that are long enough and do not overlap.
package kernel

//go:generate go run -C _asm -tags purego .

import (
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// Block is the most elements that one call should cover: assembly cannot be
// preempted, so this bounds how long the collector waits. The norm is summed in
// blocks of this size, so changing it changes results.
const Block = 1 << 14

// Args is what a step reads and writes for one span.
type Args struct {
	Arrays [Roles]unsafe.Pointer // by role, each at element 0 and in the plan's format
	Coefs  *Coefs
	Key    uint32 // from NoiseKey, if the layout rounds stochastically
}

type (
	// A stepFunc updates elements lo to hi, a positive multiple of its lanes.
	stepFunc func(a *Args, lo, hi int, flags rule.Flags)
	// A squaresFunc sums the squares of elements lo to hi, a positive multiple of NormLanes.
	squaresFunc func(grad unsafe.Pointer, lo, hi int) float64
)

// routines is the assembly of one target.
type routines struct {
	vectorBytes int // 0 for one element at a time
	steps       map[stepKey]routine
	squares     map[format.Format]squaresFunc
	moves       map[Move]moveFunc
}

// A routine is a step in assembly, and the elements that one turn of its loop takes.
type routine struct {
	step  stepFunc
	lanes int
}

// A stepKey is the names of a rule and a layout. The rule's general kernel has no layout.
type stepKey struct{ rule, layout string }

func (r routines) step(p Plan) routine {
	specialised := r.steps[stepKey{p.Rule.Name, p.String()}]
	if specialised.step != nil || p.Compute() != format.Float32 { // the general kernel computes in float32
		return specialised
	}
	return r.steps[stepKey{rule: p.Rule.Name}]
}

func (r routines) lanes(compute format.Format) int { return max(r.vectorBytes/compute.Size(), 1) }

// A Kernel is the code of one target for one plan.
type Kernel struct {
	Plan
	State []rule.Array // as [Plan.State] gives it

	formatFlags rule.Flags
	lanes       int
	body, tail  stepFunc
	squares     squaresFunc
}

// For returns the kernel of a target that has passed [simd.Target.Check], or of its
// parent if it is a tier. A routine that the target lacks comes from the next one down
// that has it, and last from the reference.
func For(t simd.Target, p Plan) *Kernel { return choose(assembly, t, p) }

func choose(table map[simd.Target]routines, t simd.Target, p Plan) *Kernel {
	k := Reference(p)
	scalar := table[simd.Scalar].step(p)
	if scalar.step != nil {
		k.tail = scalar.step
	}
	best, ok := pick(table, t, func(r routines) bool { return r.step(p).step != nil })
	if ok {
		k.body = best.step(p).step
		k.lanes = best.step(p).lanes
	}
	best, ok = pick(table, t, func(r routines) bool { return r.squares[p.Grad] != nil })
	if ok {
		k.squares = best.squares[p.Grad]
	}
	return k
}

// pick returns the best routines from t down that has accepts.
func pick(table map[simd.Target]routines, t simd.Target, has func(routines) bool) (routines, bool) {
	all := simd.All()
	first := slices.Index(all, simd.Pick(t.Parent()))
	among := slices.DeleteFunc(all[first:], func(t simd.Target) bool { return !has(table[t]) })
	r := table[simd.Pick(among...)]
	return r, has(r)
}

// HasAssembly reports whether this build has t's own code.
func HasAssembly(t simd.Target) bool { return assembly[t].steps != nil }

// Reference returns the kernel in portable Go.
func Reference(p Plan) *Kernel {
	k := &Kernel{Plan: p, State: p.State(), formatFlags: p.flags(), lanes: 1}
	k.body = k.referenceStep
	k.tail = k.referenceStep
	k.squares = k.referenceSquares
	return k
}

// Step updates elements lo to hi.
func (k *Kernel) Step(a *Args, lo, hi int) {
	flags := a.Coefs.flags
	raceStep(k, a, lo, hi, flags)
	if a.Coefs.shift != 0 {
		k.referenceStep(a, lo, hi, flags)
		return
	}
	mid := lo + (hi-lo)&-k.lanes
	if lo < mid {
		k.body(a, lo, mid, flags|k.formatFlags)
	}
	if mid < hi {
		k.tail(a, mid, hi, flags|k.formatFlags)
	}
}

// Prefetch asks for the start of each of a span's arrays of n elements, and does not wait for it.
func (k *Kernel) Prefetch(a *Args, n int) {
	for r, array := range &a.Arrays {
		if array != nil {
			PrefetchStart(array, k.Format(rule.Role(r)), n)
		}
	}
}

// PrefetchStart asks for the start of an array of n elements. The CPU's own prefetchers find the rest.
func PrefetchStart(array unsafe.Pointer, f format.Format, n int) {
	prefetch(array, min(n, 128)*f.Size())
}

// From points part at a's arrays from element i on, but for the gradient. Each element
// keeps its rounding noise.
func (k *Kernel) From(part, a *Args, i int) {
	part.Coefs = a.Coefs
	part.Key = KeyFrom(a.Key, i)
	for r := rule.Value; r < Roles; r++ {
		if a.Arrays[r] != nil {
			part.Arrays[r] = k.Format(r).At(a.Arrays[r], i)
		}
	}
}
