package adam

import (
	"sync"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/simd"
)

// Convert sets dst to src, rounded to nearest even; float64 goes to 16 bits through
// float32. It runs on [simd.Best], and spreads a large slice over GOMAXPROCS threads.
// The slices must have one length, and must not overlap unless they are the same.
func Convert[D, S Element](dst []D, src []S) error {
	to, from := formatOf[D](), formatOf[S]()
	switch {
	case len(dst) != len(src):
		return errorf(ErrLength, "dst has %d elements, src has %d", len(dst), len(src))
	case to == from && address(dst) == address(src):
		return nil
	case sliceExtent(dst).overlaps(sliceExtent(src)):
		return errorf(ErrOverlap, "dst overlaps src; give each its own memory")
	}
	s := soloSweeps.Get().(*soloSweep)
	s.Move(converter(to, from, len(dst)), address(dst), address(src), len(dst))
	soloSweeps.Put(s)
	return nil
}

// streamFrom is the length of a buffer that a core's caches do not keep.
const streamFrom = 2 << 20

// converter returns the best code between two of the formats of [Element], for a buffer of so many elements.
func converter(to, from format.Format, length int) *kernel.Mover {
	return converters()[to][from][min(length/streamFrom, 1)]
}

var converters = sync.OnceValue(func() *[format.Float16 + 1][format.Float16 + 1][2]*kernel.Mover {
	var all [format.Float16 + 1][format.Float16 + 1][2]*kernel.Mover
	for to := range all {
		for from := range all {
			for i, mode := range []kernel.Mode{kernel.Set, kernel.Stream} {
				all[to][from][i] = kernel.MoverFor(simd.Auto, kernel.Move{To: format.Format(to), From: format.Format(from), Mode: mode})
			}
		}
	}
	return &all
})
