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
		return narrowTensor(name, value, shape, half.ToBFloat16, half.BFloat16.Float32)
	case "float16":
		return narrowTensor(name, value, shape, half.ToFloat16, half.Float16.Float32)
	}
	p := &adam.Param[float32]{Name: name, Shape: shape, Value: value, Grad: make([]float32, len(value))}
	return &tensor{p, p.Value, p.Grad, func() {}, func() {}}
}

func narrowTensor[T adam.Element](name string, value []float32, shape []int, narrow func(float32) T, widen func(T) float32) *tensor {
	p := &adam.Param[T]{Name: name, Shape: shape, Value: make([]T, len(value)), Grad: make([]T, len(value))}
	convert(p.Value, value, narrow)
	grad := make([]float32, len(value))
	return &tensor{p, value, grad, func() { convert(value, p.Value, widen) }, func() { convert(p.Grad, grad, narrow) }}
}

func convert[From, To any](to []To, from []From, f func(From) To) {
	for i, x := range from {
		to[i] = f(x)
	}
}
