package adam

import (
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/store"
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
	// declare returns the zero Param for a nil pointer.
	declare() store.Param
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

func (p *Param[T]) declare() store.Param {
	if p == nil {
		return store.Param{}
	}
	return declareArrays(p.Name, p.Shape, &p.Value, &p.Grad)
}

func (p *Mixed[T]) declare() store.Param {
	if p == nil {
		return store.Param{}
	}
	return declareArrays(p.Name, p.Shape, &p.Value, &p.Grad)
}

func (p *Table[T]) declare() store.Param {
	if p == nil {
		return store.Param{}
	}
	declared := declareArrays(p.Name, nil, &p.Value, &p.Grad)
	declared.Rows, declared.Width = &p.Rows, p.Width
	return declared
}

func (p *Buffer[T]) declare() store.Param {
	if p == nil {
		return store.Param{}
	}
	return declareArrays[T, T](p.Name, p.Shape, &p.Value, nil)
}

func declareArrays[V, G any](name string, shape []int, value *[]V, grad *[]G) store.Param {
	return store.Param{
		Name: name, Shape: shape,
		Value: store.SliceAt(value), ValueFormat: format.Of[V](),
		Grad: store.SliceAt(grad), GradFormat: format.Of[G](),
	}
}

func declare(p Parameter) store.Param {
	if p == nil {
		return store.Param{}
	}
	return p.declare()
}
