package store

import (
	"math"
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

// A Param is a parameter as its caller declares it. The pointers lead into the caller's
// own struct, and are followed anew at each call. The zero Param stands for a nil one.
type Param struct {
	Name                    string
	Shape                   []int  // nil if the caller gave none
	Value                   *Slice // the store knows the parameter by this address
	Grad                    *Slice // nil for a Buffer
	ValueFormat, GradFormat format.Format

	// Only a table has these.
	Rows  *[]int
	Width int

	State *CallerState // nil if the store is to own the state
}

// IsBuffer reports whether p is only saved and loaded.
func (p *Param) IsBuffer() bool { return p.Value != nil && p.Grad == nil }

// A Slice has the layout of a Go slice of any type. Data is nil if the slice is.
type Slice struct {
	Data unsafe.Pointer
	Len  int
	_    int // the capacity
}

// SliceAt returns a view of a slice variable.
func SliceAt[T any](variable *[]T) *Slice { return (*Slice)(unsafe.Pointer(variable)) }

// Address returns that of a slice's first element.
func Address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }

// CallerState is state that the caller owns, and that a step updates in place. Whenever
// there is a gradient, it must have each array that the step uses. Since the store keeps
// nothing of such a parameter, its length may change between calls.
type CallerState struct {
	Steps   int64
	Arrays  [kernel.Roles]Slice // by role
	Formats [kernel.Roles]format.Format

	// HasNewMoment says that the caller has made an optional moment, of zeros, for this very step.
	HasNewMoment bool
}

// checkedShape returns a copy of p's shape, or nil if it has none.
func (p *Param) checkedShape() ([]int, error) {
	length := p.Value.Len
	if p.Rows != nil {
		if p.Width <= 0 || length%p.Width != 0 {
			return nil, fault.Errorf(fault.ErrLength, "Width is %d; it must be positive, and divide the value's %d elements", p.Width, length)
		}
		return []int{length / p.Width, p.Width}, nil
	}
	count := 1.0 // exact for every length that fits in memory, and cannot wrap around
	for _, n := range p.Shape {
		if n < 0 {
			return nil, fault.Errorf(fault.ErrLength, "shape %v has a negative dimension", p.Shape)
		}
		count = min(count*float64(n), math.MaxInt64)
	}
	if p.Shape != nil && count != float64(length) {
		return nil, fault.Errorf(fault.ErrLength, "shape %v has %.0f elements, value has %d", p.Shape, count, length)
	}
	return slices.Clone(p.Shape), nil
}
