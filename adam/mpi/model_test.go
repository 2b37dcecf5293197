//go:build mpi && cgo && unix

package mpi_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// Sizes of tensors: empty, fewer elements than ranks, around a block of the norm, and many buckets.
var small, large = []int{0, 1, 100_001, 3, 16_384, 777, 16_385}, []int{5, 3_300_007, 300}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Errorf("rank %d got %v, want %v with %q", world.Rank(), err, kind, words)
	}
}

func convert[D, S adam.Element](x []S) []D {
	y := make([]D, len(x))
	_ = adam.Convert(y, x)
	return y
}

func noise[T adam.Element](seed, n int) []T {
	r, x := rand.New(rand.NewPCG(uint64(seed), 0)), make([]float64, min(n, 1021))
	for i := range x {
		x[i] = math.Ldexp(r.Float64()-0.5, -r.IntN(12))
	}
	return slices.Repeat(convert[T](x), n/1021+1)[:n:n]
}

// A model has values of one type and gradients of the same or a wider one. Each rank's
// gradients are a function of the step.
type model struct {
	params   []adam.Parameter
	ownGrads func(step, rank int)
	sumGrads func(step, ranks int) // as one machine would get them
	values   func() string
	gradsAre func(zero bool) bool
	// spoil may change a gradient.
	spoil func(step, rank int) (first float64, ok bool)
}

// grad is nil for some tensors on some ranks, and for one on all.
func grad[G adam.Element](m *model, step, rank, tensor, n int) []G {
	if (step+tensor)%7 == 5 || (step+rank+tensor)%5 == 4 {
		return nil
	}
	g := noise[G](step<<16+rank<<8+tensor, n)
	if m.spoil != nil && n > 0 {
		if x, ok := m.spoil(step, rank); ok {
			g[n/3], g[n-1] = convert[G]([]float64{x})[0], convert[G]([]float64{x / 3})[0]
		}
	}
	return g
}

// build makes a model whose ranks have gradients of type G, and which takes them as type S.
func build[T, G, S adam.Element](sizes []int, param func(name string, value []T) (adam.Parameter, *[]S)) *model {
	m := new(model)
	var values [][]T
	var grads []*[]S
	for i, n := range sizes {
		values = append(values, noise[T](i, n))
		p, g := param(fmt.Sprint("w", i), values[i])
		m.params, grads = append(m.params, p), append(grads, g)
	}
	m.ownGrads = func(step, rank int) {
		for i, n := range sizes {
			*grads[i], _ = any(grad[G](m, step, rank, i, n)).([]S)
		}
	}
	m.sumGrads = func(step, ranks int) {
		for i, n := range sizes {
			var sum []float64
			some := false
			for rank := range ranks {
				g := grad[G](m, step, rank, i, n)
				some = some || g != nil
				term := convert[float64](append(g, make([]G, n-len(g))...))
				if rank == 0 {
					sum = term
					continue
				}
				for j := range sum {
					sum[j] += term[j]
				}
				sum = convert[float64](convert[S](sum))
			}
			if *grads[i] = nil; some {
				*grads[i] = convert[S](sum)
			}
		}
	}
	m.values = func() string {
		var all bytes.Buffer
		for _, v := range values {
			_ = binary.Write(&all, binary.NativeEndian, convert[float64](v))
		}
		return all.String()
	}
	m.gradsAre = func(zero bool) bool {
		return zero != slices.ContainsFunc(grads, func(g *[]S) bool {
			return slices.ContainsFunc(convert[float64](*g), func(x float64) bool { return x != 0 })
		})
	}
	return m
}

func newModel[T adam.Element](sizes ...int) *model {
	return build[T, T](sizes, func(name string, value []T) (adam.Parameter, *[]T) {
		p := &adam.Param[T]{Name: name, Value: value}
		return p, &p.Grad
	})
}

func newMixed[T half.BFloat16 | half.Float16, G adam.Element](sizes ...int) *model {
	return build[T, G](sizes, func(name string, value []T) (adam.Parameter, *[]float32) {
		p := &adam.Mixed[T]{Name: name, Value: value}
		return p, &p.Grad
	})
}

func (m *model) join(t testing.TB, create func(adam.Options) (*adam.Optimizer, error), opts adam.Options, rule adam.Rule) *adam.Optimizer {
	o, err := create(opts)
	must(t, err)
	must(t, o.AddGroup(rule, append(m.params, &adam.Buffer[int64]{Name: "count", Value: []int64{7}})...))
	return o
}

// wantSame compares the values on every rank, and the checkpoints byte for byte.
func wantSame(t *testing.T, o, plain *adam.Optimizer, m, reference *model) {
	t.Helper()
	var got, want bytes.Buffer
	must(t, o.Save(&got, nil))
	must(t, plain.Save(&want, nil))
	if world.Rank() > 0 {
		want.Reset()
	}
	if m.values() != reference.values() || !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("rank %d differs from one machine", world.Rank())
	}
}
