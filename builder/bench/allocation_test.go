//go:build amd64 && cgo

package bench

import (
	"testing"

	"github.com/simdop/simdop/builder/bench/asm"
	"github.com/simdop/simdop/builder/bench/cgo"
)

func TestLocalArraysStayOnTheStack(t *testing.T) {
	n := testing.AllocsPerRun(10, func() {
		var x [4]float32
		asm.Dot(x[:], x[:])
		cgo.Dot(x[:], x[:])
	})
	if n != 0 {
		t.Errorf("%v allocations; mark the kernel SIMDOP_NOESCAPE", n)
	}
}
