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

// A Parameter is a *[Param], a *[Mixed], a *[Table] or a *[Buffer] of any element type.
//
// Its slices are the caller's memory. They are read anew at each call, so the caller
// may rebind them to others of the same length. Its other fields are read once, when
// it is added. An Optimizer knows it by its address, also when another type embeds it.
type Parameter interface {
	// describe returns the zero description for a nil pointer.
	describe() description
	memory() (value, grad buffer)
}

// A Param is one tensor of a model. A nil Grad skips it and its step count.
type Param[T Element] struct {
	Name        string // unique; empty means its index among all that were ever added
	Shape       []int  // optional; only files use it, and nil stands for that of the last one loaded
	Value, Grad []T
}

// A Mixed is a [Param] with 16-bit values and float32 gradients, as accumulation needs.
type Mixed[T half.BFloat16 | half.Float16] struct {
	_     struct{}
	Name  string
	Shape []int
	Value []T
	Grad  []float32
}

// A Table is a matrix of which a step touches a few rows, such as an embedding. Its
// shape is [len(Value)/Width, Width].
//
// Repeats of a row are summed in order, in float32 or float64. A listed row then gets
// the bits of a dense step, at the table's one step count. Other rows and their moments
// stay as they are, with no decay. A nil Grad, or no Rows, skips the table and its count.
//
// PyTorch's SparseAdam differs: it counts a step with no rows, and adds eps before the
// bias correction.
type Table[T Element] struct {
	_     struct{}
	Name  string
	Width int
	Value []T
	Rows  []int // in any order, with repeats; the caller sets Rows and Grad anew for each step
	Grad  []T   // len(Rows) * Width
}

// A Buffer is saved and loaded with the model, and never stepped. Its rule is ignored, and may be nil.
type Buffer[T Element | int8 | int16 | int32 | int64 | uint8 | bool] struct {
	_     struct{}
	Name  string
	Shape []int
	Value []T
}

type description struct {
	self        Parameter // our own struct
	name        string
	shape       []int // nil if the caller gave none
	value, grad format.Format
	isBuffer    bool

	// Only of a table.
	rows  *[]int
	width int
}

// A buffer is a slice without its type. A nil slice has nil data.
type buffer struct {
	data   unsafe.Pointer
	length int
}

func bufferOf[T any](s []T) buffer { return buffer{address(s), len(s)} }

func (p *Param[T]) memory() (value, grad buffer)  { return bufferOf(p.Value), bufferOf(p.Grad) }
func (p *Mixed[T]) memory() (value, grad buffer)  { return bufferOf(p.Value), bufferOf(p.Grad) }
func (p *Table[T]) memory() (value, grad buffer)  { return bufferOf(p.Value), bufferOf(p.Grad) }
func (p *Buffer[T]) memory() (value, grad buffer) { return bufferOf(p.Value), buffer{} }

func (p *Param[T]) describe() description {
	if p == nil {
		return description{}
	}
	return description{self: p, name: p.Name, shape: p.Shape, value: format.Of[T](), grad: format.Of[T]()}
}

func (p *Mixed[T]) describe() description {
	if p == nil {
		return description{}
	}
	return description{self: p, name: p.Name, shape: p.Shape, value: format.Of[T](), grad: format.Float32}
}

func (p *Table[T]) describe() description {
	if p == nil {
		return description{}
	}
	return description{self: p, name: p.Name, value: format.Of[T](), grad: format.Of[T](), rows: &p.Rows, width: p.Width}
}

func (p *Buffer[T]) describe() description {
	if p == nil {
		return description{}
	}
	return description{self: p, name: p.Name, shape: p.Shape, value: format.Of[T](), grad: format.Of[T](), isBuffer: true}
}

func describe(p Parameter) description {
	if p == nil {
		return description{}
	}
	return p.describe()
}

// shapeOf returns the shape of a parameter that has so many elements, or nil if it has none.
func (d *description) shapeOf(length int) ([]int, error) {
	if d.rows != nil {
		if d.width <= 0 || length%d.width != 0 {
			return nil, errorf(ErrLength, "Width is %d; it must be positive, and divide the value's %d elements", d.width, length)
		}
		return []int{length / d.width, d.width}, nil
	}
	count := 1.0 // exact for every length that fits in memory, and cannot wrap around
	for _, n := range d.shape {
		if n < 0 {
			return nil, errorf(ErrLength, "shape %v has a negative dimension", d.shape)
		}
		count = min(count*float64(n), math.MaxInt64)
	}
	if d.shape != nil && count != float64(length) {
		return nil, errorf(ErrLength, "shape %v has %.0f elements, value has %d", d.shape, count, length)
	}
	return slices.Clone(d.shape), nil
}
