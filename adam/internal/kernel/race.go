//go:build race

package kernel

import (
	"runtime"
	"unsafe"
)

// raceStep tells the race detector, which cannot see into assembly, what a step touches.
func raceStep(l Layout, a *Args, lo, hi int) {
	raceWrite(l.Value.Bytes(a.Value, lo, hi))
	raceWrite(l.Moments.Bytes(a.M, lo, hi))
	raceWrite(l.Moments.Bytes(a.V, lo, hi))
	if l.Master {
		raceWrite(Float32.Bytes(a.Master, lo, hi))
	}
	if a.Coefs.Flags&AMSGrad != 0 {
		raceWrite(l.Moments.Bytes(a.VMax, lo, hi))
	}
	if grad := l.Value.Bytes(a.Grad, lo, hi); a.Coefs.Flags&ZeroGrad != 0 {
		raceWrite(grad)
	} else {
		raceRead(grad)
	}
}

func raceRead(b []byte)  { runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }
func raceWrite(b []byte) { runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }
