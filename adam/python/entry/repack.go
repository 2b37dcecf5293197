//go:build cgo

package main

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/store"
)

// pack returns 0, or else writes nothing and returns a second moment that is too large.
func pack(m, v []float32, pairs unsafe.Pointer) float64 {
	if x, found := kernel.FindOverflow(store.Address(v), format.Float32, len(v), format.Packed); found {
		return x
	}
	for i := range m {
		format.Packed.StorePair(pairs, i, m[i], v[i])
	}
	return 0
}

func unpack(m, v []float32, pairs unsafe.Pointer) {
	for i := range m {
		m[i], v[i] = format.Packed.LoadPair(pairs, i)
	}
}
