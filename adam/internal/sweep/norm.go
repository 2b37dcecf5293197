package sweep

import (
	"math"
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// normWindow chunks are summed at a time, so that scratch space stays bounded.
const normWindow = 1024

// GradNorm returns the L2 norm of all gradients together, divided by scale.
func (s *Sweep) GradNorm(scale float64) float64 {
	var total float64
	s.BlockSums(func(sum float64) { total += sum })
	if math.IsInf(total, 0) {
		return s.hugeNorm(scale)
	}
	return math.Sqrt(total) / scale
}

// BlockSums yields the sum of the squares of each block of each span's gradient, in order.
func (s *Sweep) BlockSums(yield func(float64)) {
	const unused = -1
	n := min(s.chunks(), normWindow) + len(s.spans)
	s.sums = slices.Grow(s.sums[:0], normWindow+len(s.spans))[:n]
	for lo := 0; lo < s.chunks(); lo += normWindow {
		for i := range s.sums {
			s.sums[i] = unused
		}
		s.run((*normPass)(s), lo, min(lo+normWindow, s.chunks()))
		for _, sum := range s.sums {
			if sum != unused {
				yield(sum)
			}
		}
	}
}

// A normPass sums blocks that are counted from each span's first element, so
// that the result does not depend on where chunks fall. A block goes with the
// chunk that it starts in. Chunk plus span index grows from each block to the
// next, which gives every block a place of its own, in order.
type normPass Sweep

func (p *normPass) Do(chunk int) {
	(*Sweep)(p).spansIn(chunk, func(i, lo, hi int) {
		span := p.spans[i]
		first := (lo + kernel.Block - 1) &^ (kernel.Block - 1)
		if first < hi {
			last := first + min(kernel.Block, span.Len-first)
			p.sums[chunk%normWindow+i] = span.Kernel.SumSquares(span.Arrays[rule.Grad], first, last)
		}
	})
}

// hugeNorm tells finite float64 gradients whose squares overflow from infinite
// ones, by summing them scaled down. Other types cannot overflow a float64, and
// add nothing that shows beside such a sum unless they are infinite.
func (s *Sweep) hugeNorm(scale float64) float64 {
	var total float64
	if !slices.ContainsFunc(s.spans, func(span *Span) bool { return span.Kernel.Grad == format.Float64 }) {
		return math.Inf(1)
	}
	for _, span := range s.spans {
		total = span.AddShrunkSquares(total)
	}
	return ShrunkNorm(total, scale)
}

const shrink = 0x1p-600

// AddShrunkSquares adds the squares of the scaled-down gradient to total, one by one.
func (span *Span) AddShrunkSquares(total float64) float64 {
	for i := range span.Len {
		x := span.Kernel.Grad.Load(span.Arrays[rule.Grad], i) * shrink
		total += float64(x * x)
	}
	return total
}

// ShrunkNorm returns the norm that has such a total, divided by scale.
func ShrunkNorm(total, scale float64) float64 { return math.Sqrt(total) / scale / shrink }
