package main

import (
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A move has its two arrays in the roles of a value and a gradient.
const moveTo, moveFrom = rule.Value, rule.Grad

// move follows ReferenceMover.
func move(m kernel.Move, t target) *program {
	l := kernel.Layout{Value: m.To, Grad: m.From}
	f := newProgram(t, []kernel.Layout{l}, m.Compute())
	f.isMove = true
	f.hot = true
	f.streams = m.Mode == kernel.Stream && t.has(streamingStores)
	f.loop(steady, 1, func() {
		x := f.loadAs(l, moveFrom)
		if m.Mode == kernel.Add {
			x = f.add(f.loadAs(l, moveTo), x)
		}
		if m.To == format.BFloat16 && m.From.Size() == 1 { // there is nothing to round
			f.access(opStoreHigh, l, moveTo, x)
			return
		}
		if m.To == format.BFloat16 { // the upper half of a signalling NaN may be that of Inf
			x = f.add(x, f.literal(signBit)) // adding -0 makes it quiet, and changes nothing else
		}
		f.storeAs(l, moveTo, x, nil)
	})
	if f.streams {
		f.emit(instr{op: opFence})
	}
	f.emit(instr{op: opReturn})
	return f
}
