package main

import "github.com/simdop/simdop/adam/internal/kernel"

// lead is how many vectors the moments run ahead of the weights. A shorter
// lead fills the pipeline sooner but hides less of the divider's latency: on
// Zen 4, a lead of 4 is 10% faster for tensors of 256 and 6% slower for large
// ones in cache.
const lead = 8

// pipeline lays the formula out as a whole function.
//
// From gradient to weight is one chain of some 70 cycles, more than a core's
// scheduler can overlap with its neighbours, so the plain loop leaves the divider
// idle half the time. Here each turn of the loop does four independent stages,
// each on a different vector, on results that are long since ready.
func pipeline(l kernel.Layout, t target) *program {
	lanes := max(t.vectorBytes/l.Compute().Size(), 1)
	f := &program{target: t, layout: l, lanes: lanes}
	for range firstTemporary {
		f.emit(instr{op: opReserve})
	}
	if l.Moments == kernel.BFloat16 {
		f.set(momentCounter, f.apply(opCounter))
	}
	if l.RoundsValue() {
		f.set(valueCounter, f.apply(opCounter))
	}
	ahead := func(vectors int, stage func()) {
		f.ahead = vectors * lanes
		stage()
		f.ahead = 0
	}
	loop := func(label string, body func()) {
		f.emit(instr{op: opLabel, note: label})
		body()
		f.emit(instr{op: opRepeat, imm: uint64(lanes), note: label})
	}

	f.emit(instr{op: opOverFirst, imm: uint64(lead * lanes)})
	loop("fill", f.moments)

	f.emit(instr{op: opOverAllBut, imm: uint64(lead * lanes), note: "short"})
	f.set(nextRatio, f.ratio(f.root()))
	ahead(1, func() { f.set(nextRoot, f.root()) })
	f.hot = true
	loop("steady", func() {
		f.descend(nextRatio)
		ahead(1, func() { f.set(nextRatio, f.ratio(nextRoot)) })
		ahead(2, func() { f.set(nextRoot, f.root()) })
		ahead(lead, f.moments)
		if t.has(prefetches) {
			f.when(kernel.Prefetch, func() {
				// Vectors narrower than a line can afford one request. Where 16-bit
				// conversions keep the core busy, the near one gains more.
				wholeLine, converts := t.vectorBytes == 64, l.Value.Size() == 2 || l.Moments.Size() == 2
				if wholeLine || converts {
					ahead(near/t.vectorBytes, func() { f.prefetch(1) })
				}
				if wholeLine || !converts {
					ahead(far/t.vectorBytes, func() { f.prefetch(2) })
				}
			})
		}
	})
	f.hot = false

	f.emit(instr{op: opLabel, note: "short"})
	f.emit(instr{op: opOverRest})
	loop("drain", func() { f.descend(f.ratio(f.root())) })
	f.emit(instr{op: opReturn})
	return f
}

// How many bytes ahead a large step asks for memory, for the first and the second
// level of cache. The hardware's prefetchers stop at each page, and this loop is
// too long for the core to run far ahead by itself. On Zen 4 the two together take
// a quarter off the time; in cache they only cost.
const near, far = 1280, 4096

func (f *program) prefetch(level uint64) {
	l := f.layout
	ask := func(buffer string, t kernel.Type) { f.emit(instr{op: opPrefetch, buffer: buffer, typ: t, imm: level}) }
	ask("Grad", l.Value)
	ask("Value", l.Value)
	ask("M", l.Moments)
	ask("V", l.Moments)
	if l.Master {
		ask("Master", kernel.Float32)
	}
}

// The values that live from one turn of a loop to the next.
const (
	nextRoot value = iota
	nextRatio
	momentCounter
	valueCounter
	firstTemporary
)
