package main

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A formula is a rule as operations on vectors.
type formula struct {
	factors []string // the fields of its struct of coefficients

	setUp      func(*program) // runs before the loops; may be nil
	accumulate func(*program)
	descend    []stage // cut where a slow instruction ends; may be empty

	// specialised names the layouts, beside float32 and float64, that earn a kernel of
	// their own. One general kernel serves all others.
	specialised []string
	// notPrefetched has the flags of optional arrays that too few runs have to be worth a test.
	notPrefetched rule.Flags
}

// A stage takes the result of the one before it. Only the last may write memory.
type stage func(*program, value) value

// lead is how many vectors accumulating runs ahead of the weights. A shorter
// lead fills the pipeline sooner but hides less of the divider's latency: on
// Zen 4, a lead of 4 is 10% faster for tensors of 256 and 6% slower for large
// ones in cache.
const lead = 8

// step lays a rule's formula out as a whole function, which serves the given layouts.
func step(r *rule.Rule, layouts []kernel.Layout, t target) *program {
	f := newProgram(t, layouts, layouts[0].Compute())
	f.rule = r
	f.formula = formulas[r]
	if f.formula.setUp != nil {
		f.formula.setUp(f)
	}
	f.startNoise()
	if len(f.formula.descend) > 0 {
		f.pipeline()
	} else {
		f.steadyLoop(func() { f.formula.accumulate(f) })
	}
	f.emit(instr{op: opReturn})
	return f
}

// pipeline is the loops of a formula that divides.
//
// From gradient to weight is one chain of some 70 cycles, more than a core's
// scheduler can overlap with its neighbours, so the plain loop leaves the divider
// idle half the time. Here each turn of the loop does independent stages, each on
// a different vector, on results that are long since ready.
func (f *program) pipeline() {
	stages := f.formula.descend
	last := len(stages) - 1
	through := func(n int) (result value) {
		for _, s := range stages[:n+1] {
			result = s(f, result)
		}
		return result
	}
	f.emit(instr{op: opOverFirst, imm: uint64(lead * f.lanes)})
	f.loop("fill", func() { f.formula.accumulate(f) })

	f.emit(instr{op: opOverAllBut, imm: uint64(lead * f.lanes), note: "short"})
	inputs := make([]value, len(stages)) // of each stage, for its next turn
	for i := last; i > 0; i-- {
		inputs[i] = f.variable()
		f.aheadBy(last-i, func() { f.set(inputs[i], through(i-1)) })
	}
	half := f.packAhead(nil)
	f.steadyLoop(func() {
		f.withPacking(half, func() { stages[last](f, inputs[last]) })
		f.aheadBy(1, func() { f.packAhead(half) })
		for i := last - 1; i >= 0; i-- {
			f.aheadBy(last-i, func() { f.set(inputs[i+1], stages[i](f, inputs[i])) })
		}
		f.aheadBy(lead, func() { f.formula.accumulate(f) })
	})

	f.label("short")
	f.emit(instr{op: opOverRest})
	f.loop("drain", func() { f.withPacking(nil, func() { through(last) }) })
}

func (f *program) aheadBy(vectors int, stage func()) {
	f.ahead = vectors * f.lanes
	stage()
	f.ahead = 0
}

func (f *program) loop(label string, body func()) {
	f.label(label)
	f.within("the loop "+label, 0, body)
	f.emit(instr{op: opRepeat, imm: uint64(f.lanes), note: label})
}

const steady = "steady"

// steadyLoop is the loop that does most of the work.
func (f *program) steadyLoop(body func()) {
	f.hot = true
	f.loop(steady, func() {
		body()
		if f.target.has(prefetches) {
			f.when(kernel.Prefetch, f.prefetch)
		}
	})
	f.hot = false
}

// How many bytes ahead a large step asks for memory, for the first and the second
// level of cache. The hardware's prefetchers stop at each page, and this loop is
// too long for the core to run far ahead by itself. On Zen 4 the two together take
// a quarter off the time; in cache they only cost.
const near, far = 1280, 4096

func (f *program) prefetch() {
	// Vectors narrower than a line can afford one request. Where 16-bit
	// conversions keep the core busy, the near one gains more.
	wholeLine := f.target.vectorBytes == 64
	converts := slices.ContainsFunc(f.layouts, func(l kernel.Layout) bool { return l.Value.Size() == 2 || l.Moments.Size() == 2 })
	ask := func(l kernel.Layout, r rule.Role) {
		if wholeLine || converts {
			f.aheadBy(near/f.target.vectorBytes, func() { f.access(opPrefetchNear, l, r) })
		}
		if wholeLine || !converts {
			f.aheadBy(far/f.target.vectorBytes, func() { f.access(opPrefetchFar, l, r) })
		}
	}
	f.cases(rule.Grad, func(l kernel.Layout) { ask(l, rule.Grad) })
	f.cases(rule.Value, func(l kernel.Layout) {
		ask(l, rule.Value)
		if l.Master {
			ask(l, kernel.Master)
		}
	})
	f.cases(rule.FirstMoment, func(l kernel.Layout) {
		for _, array := range f.rule.State {
			switch {
			case !l.Holds(array.Role) || array.Flag&f.formula.notPrefetched != 0:
			case array.Flag == 0:
				ask(l, array.Role)
			default:
				f.when(array.Flag, func() { ask(l, array.Role) })
			}
		}
	})
}
