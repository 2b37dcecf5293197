package adam

import (
	"math"
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/format"
)

// Element is a type that an [Optimizer] updates.
type Element interface {
	float32 | float64 | half.BFloat16 | half.Float16
}

// A Param is one tensor of a model.
//
// Value and Grad are the caller's memory. They are read anew at each step, so
// the caller may rebind them to other slices of the same length. A nil Grad
// skips the parameter and its step count. Name and Shape are read once, by
// [Optimizer.Add].
type Param[T Element] struct {
	Name        string // unique; empty means its index in order of addition
	Shape       []int  // optional; only checkpoints use it
	Value, Grad []T
}

// A Parameter is a *[Param] of any element type.
type Parameter interface {
	// describe returns false for a nil pointer.
	describe() (description, bool)
	memory() (value, grad buffer)
}

type description struct {
	name    string
	shape   []int // nil if the caller gave none
	element format.Format
}

// A buffer is a slice without its type. A nil slice has nil data.
type buffer struct {
	data   unsafe.Pointer
	length int
}

func (p *Param[T]) describe() (description, bool) {
	if p == nil {
		return description{}, false
	}
	return description{p.Name, slices.Clone(p.Shape), typeOf[T]()}, true
}

func (p *Param[T]) memory() (value, grad buffer) {
	return buffer{address(p.Value), len(p.Value)}, buffer{address(p.Grad), len(p.Grad)}
}

func typeOf[T Element]() format.Format {
	switch any((*T)(nil)).(type) {
	case *float32:
		return format.Float32
	case *float64:
		return format.Float64
	case *half.BFloat16:
		return format.BFloat16
	default:
		return format.Float16
	}
}

func validateShape(shape []int, length int) error {
	if shape == nil {
		return nil
	}
	count := 1.0 // exact for every length that fits in memory, and cannot wrap around
	for _, d := range shape {
		if d < 0 {
			return errorf(ErrLength, "shape %v has a negative dimension", shape)
		}
		count = min(count*float64(d), math.MaxInt64)
	}
	if count != float64(length) {
		return errorf(ErrLength, "shape %v has %.0f elements, value has %d", shape, count, length)
	}
	return nil
}
