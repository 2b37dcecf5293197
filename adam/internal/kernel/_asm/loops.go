package main

import (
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
// ones in cache. It must be a power of two.
const lead = 8

// step lays a rule's formula out as a whole function, which serves the given layouts.
func step(r *rule.Rule, layouts []kernel.Layout, t target) *program {
	f := newProgram(t, layouts, layouts[0].Compute())
	f.rule = r
	f.formula = formulas[r]
	if len(layouts) == 1 {
		f.interleaved = isNarrow(layouts[0]) && f.packs() && t.has(interleaves)
		if f.interleaved || t.has(unrolls) {
			f.unroll = 2
		}
	}
	if f.formula.setUp != nil {
		f.formula.setUp(f)
	}
	if len(f.formula.descend) > 0 {
		f.pipeline()
	} else {
		noise := f.newNoise(kernel.Layout.Stochastic)
		f.steadyLoop(func() { noise.during(func() { f.formula.accumulate(f) }) })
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
	// Packed moments are rounded with the value: from unpacking to packing would be too long a chain.
	earlyNoise := f.newNoise(func(l kernel.Layout) bool { return l.Moments.Stochastic() && !l.Moments.IsPair() })
	lateNoise := f.newNoise(func(l kernel.Layout) bool { return l.RoundsValue() || l.Moments.IsPair() })
	accumulate := func() { earlyNoise.during(func() { f.formula.accumulate(f) }) }
	descend := func(allStages func()) {
		lateNoise.during(func() {
			allStages()
			f.packIfPacked()
		})
	}

	f.emit(instr{op: opOverFirst, imm: uint64(lead * f.lanes)})
	f.edgeLoop("fill", accumulate)

	f.emit(instr{op: opOverAllBut, imm: uint64(lead * f.lanes), note: "short"})
	inputs := make([]value, len(stages)) // of each stage, for its next turn
	for i := last; i > 0; i-- {
		inputs[i] = f.variable()
		f.aheadBy(last-i, func() { f.set(inputs[i], through(i-1)) })
	}
	f.steadyLoop(func() {
		descend(func() {
			stages[last](f, inputs[last])
			for i := last - 1; i >= 0; i-- {
				f.aheadBy(last-i, func() { f.set(inputs[i+1], stages[i](f, inputs[i])) })
			}
		})
		f.aheadBy(lead, accumulate)
	})

	f.label("short")
	f.emit(instr{op: opOverRest})
	f.edgeLoop("drain", func() { descend(func() { through(last) }) })
}

// aheadBy emits a stage for the vector that lies so many further on.
func (f *program) aheadBy(vectors int, stage func()) {
	f.ahead += vectors * f.lanes
	stage()
	f.ahead -= vectors * f.lanes
}

// loop emits a loop whose body deals with so many vectors.
func (f *program) loop(label string, vectors int, body func()) {
	f.label(label)
	f.within("the loop "+label, 0, body)
	f.emit(instr{op: opRepeat, imm: uint64(vectors * f.lanes), note: label})
}

// edgeLoop is a loop before or after the steady one. body deals with one vector.
func (f *program) edgeLoop(label string, body func()) {
	if !f.interleaved {
		f.loop(label, 1, body)
		return
	}
	f.loop(label, 2, func() {
		body()
		f.aheadBy(1, body)
	})
}

const steady = "steady"

// steadyLoop is the loop that does most of the work. body deals with one vector.
func (f *program) steadyLoop(body func()) {
	f.hot = true
	f.loop(steady, f.unroll, func() {
		for i := range f.unroll {
			f.aheadBy(i, body)
		}
		if f.target.has(prefetches) {
			f.usually(kernel.Prefetch, f.prefetch)
		}
	})
	f.hot = false
}

// prefetchAhead is how many bytes of a float32 array ahead a large step asks for memory. The hardware's
// prefetchers stop at each page, and these loops are too long for the core to run far ahead by itself.
//
// On Zen 5 a step over memory is a tenth slower at 512 bytes, and asking the second level of cache
// further ahead gains nothing. Nor do non-temporal stores or huge pages.
const prefetchAhead = 2048

// prefetch asks for one cache line of each array, which is all that a turn uses, or more.
func (f *program) prefetch() {
	ask := func(l kernel.Layout, r rule.Role) {
		f.aheadBy(prefetchAhead/f.target.vectorBytes, func() { f.access(opPrefetch, l, r) })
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
				f.usually(array.Flag, func() { ask(l, array.Role) })
			}
		}
	})
}
