//go:build race

package kernel

import (
	"runtime"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/rule"
)

// raceStep tells the race detector, which cannot see into assembly, what a step touches.
func raceStep(k *Kernel, a *Args, lo, hi int, flags rule.Flags) {
	memory := func(r rule.Role) []byte { return k.Format(r).Bytes(a.Arrays[r], lo, hi) }
	raceWrite(memory(rule.Value))
	for _, array := range k.State {
		if array.UsedWith(flags) && k.Holds(array.Role) {
			raceWrite(memory(array.Role))
		}
	}
	raceRead(memory(rule.Grad))
	if flags&ZeroGrad != 0 {
		raceWrite(memory(rule.Grad))
	}
}

func raceMove(m Move, to, from unsafe.Pointer, n int) {
	raceRead(m.From.Bytes(from, 0, n))
	raceWrite(m.To.Bytes(to, 0, n))
}

func raceRead(b []byte)  { runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }
func raceWrite(b []byte) { runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }
