package main

import (
	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// A tensor is a parameter in the precision being trained, with the float32 views
// that the network computes on.
type tensor struct {
	param       adam.Parameter
	value, grad []float32
	readValue   func() // refreshes value from param
	writeGrad   func() // rounds grad into param
}

func newTensor(precision, name string, value []float32, shape ...int) *tensor {
	switch precision {
	case "bfloat16":
		return narrowTensor[half.BFloat16](name, value, shape)
	case "float16":
		return narrowTensor[half.Float16](name, value, shape)
	}
	p := &adam.Param[float32]{Name: name, Shape: shape, Value: value, Grad: make([]float32, len(value))}
	return &tensor{p, p.Value, p.Grad, func() {}, func() {}}
}

func narrowTensor[T adam.Element](name string, value []float32, shape []int) *tensor {
	p := &adam.Param[T]{Name: name, Shape: shape, Value: make([]T, len(value)), Grad: make([]T, len(value))}
	convert(p.Value, value)
	grad := make([]float32, len(value))
	return &tensor{p, value, grad, func() { convert(value, p.Value) }, func() { convert(p.Grad, grad) }}
}

func convert[To, From adam.Element](to []To, from []From) {
	if err := adam.Convert(to, from); err != nil {
		panic(err) // a tensor's slices are separate, and of one length
	}
}
