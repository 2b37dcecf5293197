package adam

import (
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// Convert sets dst to src, rounded to nearest even; float64 goes to 16 bits through
// float32. It runs on [simd.Best], and spreads a large slice over GOMAXPROCS threads.
// The slices must have one length, and must not overlap unless they are the same.
func Convert[D, S Element](dst []D, src []S) error {
	to, from := format.Of[D](), format.Of[S]()
	switch {
	case len(dst) != len(src):
		return fault.Errorf(ErrLength, "dst has %d elements, src has %d", len(dst), len(src))
	case to == from && store.Address(dst) == store.Address(src):
		return nil
	case store.ExtentOf(dst).Overlaps(store.ExtentOf(src)):
		return fault.Errorf(ErrOverlap, "dst overlaps src; give each its own memory")
	}
	sweep.Convert(store.Address(dst), to, store.Address(src), from, len(dst))
	return nil
}
