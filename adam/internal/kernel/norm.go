package kernel

import (
	"math"
	"unsafe"
)

// NormLanes is the number of partial sums within a block of the norm.
const NormLanes = 16

// SquareFloor is the smallest float64 with a normal square. Smaller gradients
// add nothing to the norm; no other type has any.
const SquareFloor = 0x1p-511

// SumSquares returns the sum of the squares of gradient elements lo to hi, in
// float64: whole groups of NormLanes lane by lane, the lanes folded in halves,
// and then the elements left over, in order.
func (k *Kernel) SumSquares(grad unsafe.Pointer, lo, hi int) float64 {
	raceRead(k.Grad.Bytes(grad, lo, hi))
	var sum float64
	mid := lo + (hi-lo)&-NormLanes
	if lo < mid {
		sum = k.squares(grad, lo, mid)
	}
	for i := mid; i < hi; i++ {
		sum += k.square(grad, i)
	}
	return sum
}

func (k *Kernel) square(grad unsafe.Pointer, i int) float64 {
	x := k.Grad.Load(grad, i)
	if math.Abs(x) < SquareFloor {
		return 0
	}
	return float64(x * x)
}

func (k *Kernel) referenceSquares(grad unsafe.Pointer, lo, hi int) float64 {
	var sums [NormLanes]float64
	for i := range hi - lo {
		sums[i%NormLanes] += k.square(grad, lo+i)
	}
	for n := NormLanes / 2; n > 0; n /= 2 {
		for i := range n {
			sums[i] += sums[i+n]
		}
	}
	return sums[0]
}
