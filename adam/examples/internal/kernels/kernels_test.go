package kernels

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func TestKnownProduct(t *testing.T) {
	for i, a := range [][]float32{{1, 2, 3, 4, 5, 6}, {1, 4, 2, 5, 3, 6}} {
		transposed := i == 1
		c := []float32{100, 0, 0, 0}
		AddProduct(2, 3, 2, transposed, a, []float32{7, 8, 9, 10, 11, 12}, c)
		if want := []float32{158, 64, 139, 154}; !slices.Equal(c, want) {
			t.Errorf("got %v, want %v", c, want)
		}
	}
}

func TestKernelsMatchTheirTwins(t *testing.T) {
	if testing.Short() {
		t.Skip("starts other processes")
	}
	optest.EachTarget(t, Target, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		random := func(n int) (x []float32) {
			for range n {
				x = append(x, float32(r.NormFloat64()))
			}
			return x
		}
		for range 300 {
			rows, inner, cols, transposed := r.IntN(20), r.IntN(20), r.IntN(70), r.IntN(2) == 0
			a, b := random(rows*inner), random(inner*cols)
			check := func(name string, size int, tolerance float64, kernel, twin func(y []float32)) {
				got := random(size)
				want := slices.Clone(got)
				kernel(got)
				twin(want)
				if !slices.EqualFunc(got, want, func(g, w float32) bool { return math.Abs(float64(g-w)) <= tolerance }) {
					t.Fatalf("%s differs from its twin with %d rows, %d inner and %d columns", name, rows, inner, cols)
				}
			}
			check("AddProduct", rows*cols, 0,
				func(y []float32) { AddProduct(rows, inner, cols, transposed, a, b, y) },
				func(y []float32) { addProductGo(rows, inner, cols, transposed, a, b, y) })
			cols -= cols % 16
			n := rows * cols
			x := random(n)
			check("Add", n, 0, func(y []float32) { Add(x, y) }, func(y []float32) { addGo(x, y) })
			check("Multiply", n, 0, func(y []float32) { Multiply(x, y) }, func(y []float32) { multiplyGo(x, y) })
			check("Gelu", 2*n, 2e-6, func(y []float32) { Gelu(y[:n], y[n:]) }, func(y []float32) { geluGo(y[:n], y[n:]) })
			check("Softmax", n, 1e-6, func(y []float32) { Softmax(rows, cols, 0.3, y) }, func(y []float32) { softmaxGo(rows, cols, 0.3, y) })
			check("SoftmaxBackward", n, 0,
				func(y []float32) { SoftmaxBackward(rows, cols, 0.3, x, y) },
				func(y []float32) { softmaxBackwardGo(rows, cols, 0.3, x, y) })
		}
	})
}

func TestAPartOfAVectorIsRefused(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("Add took 17 elements")
		}
	}()
	Add(make([]float32, 17), make([]float32, 17))
}

func TestLocalArraysStayOnTheStack(t *testing.T) {
	n := testing.AllocsPerRun(10, func() {
		var a, b, c [16 * 16]float32
		AddProduct(16, 16, 16, false, a[:], b[:], c[:])
		Add(a[:], b[:])
		Multiply(a[:], b[:])
		Gelu(a[:], b[:])
		Softmax(16, 16, 1, a[:])
		SoftmaxBackward(16, 16, 1, a[:], b[:])
	})
	if n != 0 {
		t.Errorf("%v allocations; mark each kernel SIMDOP_NOESCAPE", n)
	}
}
