package main

import (
	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// A parameter is an adam.Param in the precision being trained, with the float32
// arrays that the network computes on.
type parameter struct {
	param       adam.Parameter
	value, grad []float32
	readValue   func() // refreshes value from param
	writeGrad   func() // rounds grad into param
}

func newParameter(precision, name string, value []float32, shape ...int) *parameter {
	switch precision {
	case "bfloat16":
		return narrowParameter[half.BFloat16](name, value, shape)
	case "float16":
		return narrowParameter[half.Float16](name, value, shape)
	}
	p := &adam.Param[float32]{Name: name, Shape: shape, Value: value, Grad: make([]float32, len(value))}
	nothing := func() {} // the network works on p's own arrays
	return &parameter{p, p.Value, p.Grad, nothing, nothing}
}

func narrowParameter[T adam.Element](name string, value []float32, shape []int) *parameter {
	p := &adam.Param[T]{Name: name, Shape: shape, Value: make([]T, len(value)), Grad: make([]T, len(value))}
	convert(p.Value, value)
	grad := make([]float32, len(value))
	readValue := func() { convert(value, p.Value) }
	writeGrad := func() { convert(p.Grad, grad) }
	return &parameter{p, value, grad, readValue, writeGrad}
}

func convert[To, From adam.Element](to []To, from []From) {
	if err := adam.Convert(to, from); err != nil {
		panic(err) // a parameter's arrays are separate, and of one length
	}
}
