package yardstick

import (
	"runtime"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
)

const line = store.CacheLine

// Traffic moves the cache lines that a step moves, in the same order and on the
// same scheduler, and computes nothing: it touches one byte of each line.
type Traffic struct {
	kernel.Layout
	OneMoment bool // the rule has no second, or both are packed in one

	grad, value, m, v, master unsafe.Pointer
	blocks                    int
	clip                      bool
	team                      team.Team
}

// NewTraffic allocates what a step over n elements has. With clip, a step reads
// the gradients once more, and writes them.
func NewTraffic(n int, l kernel.Layout, clip bool) *Traffic {
	t := &Traffic{Layout: l, blocks: (n + kernel.Block - 1) / kernel.Block, clip: clip}
	array := func(of format.Format, placedAs rule.Role) unsafe.Pointer {
		memory := store.NewArray[byte](t.blocks*kernel.Block*of.Size()+line, placedAs)
		for i := range memory { // so that each page has memory of its own
			memory[i] = 1
		}
		return unsafe.Pointer(&memory[0])
	}
	t.grad, t.value = array(l.Grad, rule.Value), array(l.Value, rule.Value)
	t.m, t.v = array(l.Moments, rule.FirstMoment), array(l.Moments, rule.SecondMoment)
	if l.Master {
		t.master = array(format.Float32, kernel.Master)
	}
	return t
}

// Step makes the passes of one step.
func (t *Traffic) Step(threads int) {
	if t.clip {
		t.team.Run((*normTraffic)(t), 0, t.blocks, team.Threads{Count: threads})
	}
	t.team.Run((*updateTraffic)(t), 0, t.blocks, team.Threads{Count: threads})
}

func at(p unsafe.Pointer, offset int) *byte { return (*byte)(unsafe.Add(p, offset)) }

type normTraffic Traffic

func (t *normTraffic) Do(block int) {
	var seen byte
	grad, size := t.grad, kernel.Block*t.Grad.Size()
	for i := block * size; i < (block+1)*size; i += line {
		seen |= *at(grad, i)
	}
	runtime.KeepAlive(seen) // or the compiler drops the loads
}

type updateTraffic Traffic

func (t *updateTraffic) Do(block int) {
	var seen byte
	grad, value, m, v, master, clip := t.grad, t.value, t.m, t.v, t.master, t.clip
	gradSize, valueSize, momentSize, one := t.Grad.Size(), t.Value.Size(), t.Moments.Size(), t.OneMoment
	for i := block * kernel.Block; i < (block+1)*kernel.Block; i += line / 4 {
		if seen |= *at(grad, i*gradSize); clip {
			*at(grad, i*gradSize) = 0
		}
		*at(value, i*valueSize)++
		*at(m, i*momentSize)++
		if !one {
			*at(v, i*momentSize)++
		}
		if master != nil {
			*at(master, i*4)++
		}
	}
	runtime.KeepAlive(seen)
}
