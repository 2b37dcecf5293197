//go:build cgo

package main

import (
	"fmt"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

// A repackRequest converts between two moments in float32 and packed ones.
type repackRequest struct {
	outcome outcome
	unpack  int64 // 0 to pack
	length  int64
	m, v    *float32
	pairs   unsafe.Pointer
}

func (r *repackRequest) repack() error {
	m, v := unsafe.Slice(r.m, r.length), unsafe.Slice(r.v, r.length)
	if r.unpack != 0 {
		for i := range m {
			m[i], v[i] = format.Packed.LoadPair(r.pairs, i)
		}
		return nil
	}
	if x, found := kernel.FindOverflow(unsafe.Pointer(r.v), format.Float32, len(v), format.Packed); found {
		return fmt.Errorf("exp_avg_sq has %v, which packed moments cannot hold", x)
	}
	for i := range m {
		format.Packed.StorePair(r.pairs, i, m[i], v[i])
	}
	return nil
}
