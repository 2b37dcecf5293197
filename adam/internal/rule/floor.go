package rule

import (
	"math"
	"unsafe"
)

// Floors returns the smallest normal T, and the smallest first moment. What is
// smaller counts as zero, so that no subnormal number, which some CPUs take a
// hundred cycles over, stays in the state. A first moment's floor leaves room to
// divide it and to multiply it by a learning rate.
func Floors[T Float]() (minNormal, minFirstMoment float64) {
	if unsafe.Sizeof(T(0)) == 4 {
		return 0x1p-126, 0x1p-100
	}
	return 0x1p-1022, 0x1p-960
}

// flush returns 0 if x is smaller than floor in magnitude. A NaN passes.
func flush[T Float](x, floor T) T {
	if abs(x) < floor {
		return 0
	}
	return x
}

// flushPositive is flush for what is never negative.
func flushPositive[T Float](x, floor T) T {
	if x < floor {
		return 0
	}
	return x
}

func abs[T Float](x T) T { return T(math.Abs(float64(x))) }

// sqrt is correctly rounded: a float64 square root rounded again is the float32 one.
func sqrt[T Float](x T) T { return T(math.Sqrt(float64(x))) }
