package kernel

import (
	"math"
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// streamFrom is the length of an array that a core's caches do not keep.
const streamFrom = 2 << 20

// Converter returns the best target's mover between two float formats, or from a format
// to itself, for an array of so many elements.
func Converter(to, from format.Format, length int) *Mover {
	c := &converters()[to][from]
	if length >= streamFrom {
		return c.stream
	}
	return c.set
}

type converterTable [format.Count][format.Count]struct{ set, stream *Mover }

var converters = sync.OnceValue(func() *converterTable {
	var all converterTable
	for to := range format.Count {
		for from := range format.Count {
			if to == from || to.IsFloat() && from.IsFloat() {
				all[to][from].set = MoverFor(simd.Auto, Move{to, from, Set})
				all[to][from].stream = MoverFor(simd.Auto, Move{to, from, Stream})
			}
		}
	}
	return &all
})

// A Summer sums arrays of one format, in float64 if they are and otherwise in float32.
type Summer struct {
	First *Mover // sets the sums
	Next  *Mover // adds to them
}

// SummerFor returns a target's summer for a float format.
func SummerFor(t simd.Target, from format.Format) Summer {
	sums := Layout{Value: from}.Compute()
	return Summer{First: MoverFor(t, Move{sums, from, Set}), Next: MoverFor(t, Move{sums, from, Add})}
}

// FindOverflow returns one of n numbers that is finite, and would round to an infinite
// one in another format.
func FindOverflow(data unsafe.Pointer, from format.Format, n int, to format.Format) (x float64, found bool) {
	if from.Max() <= to.Max() {
		return 0, false
	}
	for lo := 0; lo < n; lo += Block {
		hi := min(lo+Block, n)
		// A small sum of squares rules an overflow out, at the speed of the vector code.
		squares := normKernels()[from].SumSquares(data, lo, hi)
		if squares <= to.Max()*to.Max() {
			continue
		}
		for i := lo; i < hi; i++ {
			x = from.Load(data, i)
			if !math.IsInf(x, 0) && math.IsInf(to.Round(x), 0) {
				return x, true
			}
		}
	}
	return 0, false
}

// normKernels has a kernel for each format, of which only SumSquares is of use.
var normKernels = sync.OnceValue(func() *[format.Count]*Kernel {
	var all [format.Count]*Kernel
	for f := range format.Count {
		all[f] = For(simd.Auto, Plan{rule.None, Layout{Grad: f}})
	}
	return &all
})
