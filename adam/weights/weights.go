// Package weights lists and reads the tensors of a model in safetensors files, with no optimizer.
//
// It is for what the optimizer's LoadWeights does not do: looking at a model, keeping frozen
// weights out of the optimizer, and changing a tensor as it loads. Both refuse the same bad
// files in the same words, and errors have the kinds of package adam.
package weights

import (
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
)

// A Model is a model's open files. It is safe for concurrent use.
type Model struct {
	files checkpoint.Model
}

// A Tensor describes one of a model's tensors.
type Tensor struct {
	_     struct{}
	Name  string
	Type  string // as safetensors spells it: "F32", "BF16", "I64", "F8_E4M3"
	Shape []int  // empty, and not nil, for a scalar
}

// Open reads the headers of a model, and none of its numbers. path is a safetensors file, a
// model.safetensors.index.json, or a directory that has model.safetensors, that index, or
// only one other model.
func Open(path string) (*Model, error) {
	files, err := checkpoint.OpenModel(checkpoint.Local{}, path)
	if err != nil {
		return nil, err
	}
	return &Model{*files}, nil
}

// Close closes the model's files. [Read] then fails.
func (m *Model) Close() error { return m.files.Close() }

// Tensors returns the tensors of all shards, sorted by name. A tied weight is listed once,
// under the name that it is stored with.
func (m *Model) Tensors() []Tensor {
	list := make([]Tensor, 0, len(m.files.Tensors))
	for _, name := range slices.Sorted(maps.Keys(m.files.Tensors)) {
		t := m.files.Tensors[name]
		shape := make([]int, len(t.Shape))
		for i, d := range t.Shape {
			shape[i] = int(min(d, math.MaxInt)) // which matters only where an int has 32 bits
		}
		list = append(list, Tensor{Name: name, Type: string(t.DType), Shape: shape})
	}
	return list
}

// Read fills dst, which must have the tensor's length, in the file's row-major order. A tied
// weight has each name that the file records for it. Calls may run concurrently, and a call
// spreads a large tensor over a few goroutines.
//
// Floats are rounded to nearest even, and a finite number that overflows is an error. F8_E4M3
// and F8_E5M2 are read exactly, without their scales. Integers and bools need their own type.
//
// A wrong name is an adam.ErrName, a wrong length an adam.ErrLength, and a wrong type or a bad
// file an adam.ErrCheckpoint. An error leaves dst as it was, unless the file fails or changes during the call.
func Read[T float32 | float64 | half.BFloat16 | half.Float16 | int8 | int16 | int32 | int64 | uint8 | bool](m *Model, name string, dst []T) error {
	t, found := m.files.Find(name)
	if !found {
		return m.files.Explain(noSuchTensor(name, maps.Keys(m.files.Tensors)))
	}
	if t.Elements() != int64(len(dst)) {
		const text = "tensor %q has %d elements, in the shape %v, and dst has %d"
		return m.files.Explain(fault.Errorf(fault.ErrLength, text, name, t.Elements(), t.Shape, len(dst)))
	}
	err := read(t, unsafe.Pointer(unsafe.SliceData(dst)), format.Of[T]())
	return m.files.Explain(t.Shard.Blame(err))
}
