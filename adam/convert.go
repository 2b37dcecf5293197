package adam

import (
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

// Convert sets dst to src, rounded to nearest even; float64 goes to 16 bits through
// float32. It runs on [simd.Best], and spreads a large slice over GOMAXPROCS threads.
// The slices must have one length, and must not overlap unless they are the same.
func Convert[D, S Element](dst []D, src []S) error {
	to, from := format.Of[D](), format.Of[S]()
	switch {
	case len(dst) != len(src):
		return errorf(ErrLength, "dst has %d elements, src has %d", len(dst), len(src))
	case to == from && address(dst) == address(src):
		return nil
	case sliceExtent(dst).overlaps(sliceExtent(src)):
		return errorf(ErrOverlap, "dst overlaps src; give each its own memory")
	}
	s := soloSweeps.Get().(*soloSweep)
	s.Move(kernel.Converter(to, from, len(dst)), address(dst), address(src), len(dst))
	soloSweeps.Put(s)
	return nil
}
