//go:build cgo

package main

import (
	"math"
	"testing"
	"unsafe"
)

func TestPackingGoesBothWaysAndRefusesWhatDoesNotFit(t *testing.T) {
	var pairs [2]uint16
	m, v := [2]float32{0.5, -2}, [2]float32{1, 16}
	if tooLarge := simdop_pack(2, &m[0], &v[0], unsafe.Pointer(&pairs)); tooLarge != 0 {
		t.Fatalf("packing refuses %v", tooLarge)
	}
	packed := pairs
	tooLarge := pack([]float32{1, 1}, []float32{4, math.MaxFloat32}, unsafe.Pointer(&pairs))
	if tooLarge != math.MaxFloat32 || pairs != packed {
		t.Errorf("too large a moment gives %v and %x, want itself and %x", tooLarge, pairs, packed)
	}
	var gotM, gotV [2]float32
	simdop_unpack(2, &gotM[0], &gotV[0], unsafe.Pointer(&pairs))
	isClose := func(a, b [2]float32) bool { return math.Hypot(float64(a[0]-b[0]), float64(a[1]-b[1])) < 0.05 }
	if !isClose(gotM, m) || !isClose(gotV, v) {
		t.Errorf("unpacking gives %v and %v, want about %v and %v", gotM, gotV, m, v)
	}
}
