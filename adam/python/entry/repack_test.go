//go:build cgo

package main

import (
	"math"
	"testing"
	"unsafe"
)

func TestRepackGoesBothWaysAndRefusesWhatDoesNotFit(t *testing.T) {
	var pairs [2]uint16
	repack := func(unpack int64, m, v *[2]float32) int64 {
		r := &repackRequest{unpack: unpack, length: 2, m: &m[0], v: &v[0], pairs: unsafe.Pointer(&pairs)}
		simdop_repack(unsafe.Pointer(r))
		return r.outcome.status
	}
	m, v := [2]float32{0.5, -2}, [2]float32{1, 16}
	if status := repack(0, &m, &v); status != succeeded {
		t.Fatalf("packing gives status %d", status)
	}
	packed := pairs
	if status := repack(0, &[2]float32{1, 1}, &[2]float32{4, math.MaxFloat32}); status != refused || pairs != packed {
		t.Errorf("too large a moment gives status %d and %x, want %d and %x", status, pairs, refused, packed)
	}
	var gotM, gotV [2]float32
	repack(1, &gotM, &gotV)
	isClose := func(a, b [2]float32) bool { return math.Hypot(float64(a[0]-b[0]), float64(a[1]-b[1])) < 0.05 }
	if !isClose(gotM, m) || !isClose(gotV, v) {
		t.Errorf("unpacking gives %v and %v, want about %v and %v", gotM, gotV, m, v)
	}
}
