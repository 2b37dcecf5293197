package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/yardstick"
	"github.com/simdop/simdop/simd"
)

// A model holds a workload's values and gradients.
type model[T adam.Element] struct {
	values, grads [][]T
	pattern       []T // what gradients are filled with
}

func newModel[T adam.Element](w workload) *model[T] {
	pattern := func(scale float32) []T {
		wide, out := make([]float32, 64*k), make([]T, 64*k)
		yardstick.Fill(wide, scale)
		check(adam.Convert(out, wide))
		return out
	}
	net := &model[T]{pattern: pattern(gradSize)}
	for _, n := range w.Sizes {
		net.values = append(net.values, make([]T, n))
		net.grads = append(net.grads, make([]T, n))
	}
	tile(net.values, pattern(valueScale))
	tile(net.grads, net.pattern)
	return net
}

func tile[T any](arrays [][]T, pattern []T) {
	for _, a := range arrays {
		for part := range slices.Chunk(a, len(pattern)) {
			copy(part, pattern)
		}
	}
}

// turn takes the untimed first steps, and returns a turn of step. zeroes says that step clears the gradients.
func (net *model[T]) turn(w workload, zeroes bool, step func()) turn {
	step()
	if w.ZeroSteps > 0 {
		clear(net.pattern)
		tile(net.grads, net.pattern)
		for range w.ZeroSteps {
			step()
		}
	}
	return timed(func() {
		if zeroes {
			tile(net.grads, net.pattern)
		}
	}, step)
}

func ours(w workload, target simd.Target) turn {
	switch {
	case w.Rows > 0:
		return table(w, target)
	case w.Convert != "":
		return conversion(w)
	case w.Mixed:
		values := newModel[half.BFloat16](w).values
		net := newModel[float32](w)
		return net.turn(w, w.Clip, stepOf(w, target, &adam.Mixed[half.BFloat16]{Value: values[0], Grad: net.grads[0]}))
	case w.Master:
		return newModel[half.BFloat16](w).ours(w, target)
	}
	return newModel[float32](w).ours(w, target)
}

func (net *model[T]) ours(w workload, target simd.Target) turn {
	return net.turn(w, w.Clip, stepOf(w, target, net.params()...))
}

func (net *model[T]) params() (params []adam.Parameter) {
	for i := range net.values {
		params = append(params, &adam.Param[T]{Value: net.values[i], Grad: net.grads[i]})
	}
	return params
}

func table(w workload, target simd.Target) turn {
	net := newModel[float32](w)
	height := w.Sizes[0] / rowWidth
	t := &adam.Table[float32]{Width: rowWidth, Value: net.values[0], Grad: net.grads[0]}
	for row := range height {
		t.Rows = append(t.Rows, row)
	}
	step := stepOf(w, target, t)
	step() // on every row, so that the state's pages exist, as PyTorch's do
	t.Rows = t.Rows[:w.Rows]
	t.Grad = t.Grad[:w.elements()]
	return timed(func() {
		for i := range t.Rows {
			t.Rows[i] = rand.IntN(height)
		}
	}, step)
}

func conversion(w workload) turn {
	wide, narrow := newModel[float32](w).values[0], newModel[half.BFloat16](w).values[0]
	if w.Convert == "narrow" {
		return timed(func() {}, func() { check(adam.Convert(narrow, wide)) })
	}
	return timed(func() {}, func() { check(adam.Convert(wide, narrow)) })
}

// stepOf returns the step of an adam.Optimizer on params.
func stepOf(w workload, target simd.Target, params ...adam.Parameter) func() {
	opts := adam.Options{Target: target, Threads: w.Threads, Moments: w.Moments, NoMaster: w.NoMaster}
	if w.Clip {
		opts.MaxNorm = maxNorm
		opts.ZeroGrad = true
	}
	o, err := adam.New(opts)
	check(err)
	var rule adam.Rule = new(adam.DefaultAdamWConfig())
	switch w.Rule {
	case "lion":
		rule = new(adam.DefaultLion())
	case "adagrad":
		rule = new(adam.DefaultAdagrad())
	case "sgd":
		rule = &adam.SGD{LR: 1e-3, Momentum: 0.9}
	}
	check(o.AddGroup(rule, params...))
	return func() {
		_, err := o.Step()
		check(err)
	}
}

func plainLoop(w workload) turn {
	if !w.isPlain() {
		return nil
	}
	net := newModel[float32](w)
	steps := 0
	first, second := make([][]float32, len(w.Sizes)), make([][]float32, len(w.Sizes))
	for i, n := range w.Sizes {
		first[i], second[i] = yardstick.Moments(n)
	}
	return net.turn(w, w.Clip, func() {
		steps++
		scale := 1.0
		if w.Clip {
			sum := 0.0
			for _, grad := range net.grads {
				for _, g := range grad {
					sum += float64(g) * float64(g)
				}
			}
			scale = min(maxNorm/(math.Sqrt(sum)+1e-6), 1)
		}
		for i, p := range net.values {
			yardstick.PlainAdamW(p, net.grads[i], first[i], second[i], steps, float32(scale))
			if w.Clip {
				clear(net.grads[i])
			}
		}
	})
}

type valueGrad struct{ value, grad *tensor.Dense }

func (v valueGrad) Value() gorgonia.Value         { return v.value }
func (v valueGrad) Grad() (gorgonia.Value, error) { return v.grad, nil }

// gorgoniaSolver runs plain Adam, since it has no AdamW, and always zeroes the
// gradients. It has neither norm clipping nor bfloat16.
func gorgoniaSolver(w workload) turn {
	if !w.isPlain() || w.Clip {
		return nil
	}
	net := newModel[float32](w)
	solver := gorgonia.NewAdamSolver()
	var nodes []gorgonia.ValueGrad
	for i := range net.values {
		nodes = append(nodes, valueGrad{tensor.New(tensor.WithBacking(net.values[i])), tensor.New(tensor.WithBacking(net.grads[i]))})
	}
	return net.turn(w, true, func() { check(solver.Step(nodes)) })
}

// limit moves the bytes that our step moves, as if of one parameter.
func limit(w workload) turn {
	if w.Rows > 0 || w.Convert != "" {
		return nil
	}
	layout := kernel.Layout{Value: format.Float32, Grad: format.Float32, Master: w.Master && !w.NoMaster}
	layout.Moments = [...]format.Format{adam.Full: format.Float32, adam.BFloat16: format.BFloat16, adam.Packed: format.Packed}[w.Moments]
	if w.Master {
		layout.Value, layout.Grad = format.BFloat16, format.BFloat16
	}
	if w.Mixed {
		layout.Grad = format.Float32
	}
	t := yardstick.NewTraffic(w.elements(), layout, w.Clip)
	t.OneMoment = w.Rule != "" || w.Moments == adam.Packed
	return timed(func() {}, func() { t.Step(w.Threads) })
}
