package gallery

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func logits(n int, mean float64) []float32 {
	r := rand.New(rand.NewPCG(1, uint64(n)))
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(mean + 4*r.NormFloat64())
	}
	return x
}

func near(got, want float32) bool {
	g, w := float64(got), float64(want)
	return math.Abs(g-w) <= 2e-6*w || math.IsNaN(g) && math.IsNaN(w)
}

func TestSoftmaxKnownValues(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	for _, c := range []struct{ x, want []float32 }{
		{[]float32{0, 2 * math.Ln2, -inf}, []float32{0.2, 0.8, 0}},
		{[]float32{1000, 1000}, []float32{0.5, 0.5}},
		{[]float32{1, nan}, []float32{nan, nan}},
		{[]float32{1, inf}, []float32{nan, nan}},
		{[]float32{-inf}, []float32{nan}},
	} {
		for name, f := range map[string]func(x, y []float32){"op": Softmax, "twin": softmaxGo} {
			got := slices.Clone(c.x)
			if f(got, got); !slices.EqualFunc(got, c.want, near) {
				t.Errorf("%s of %v: got %v, want %v", name, c.x, got, c.want)
			}
		}
	}
}

func TestSoftmaxAgreesWithTheTwin(t *testing.T) {
	if testing.Short() {
		t.Skip("starts other processes")
	}
	optest.EachTarget(t, Target, func(t *testing.T) {
		for n := range 70 {
			for _, mean := range []float64{-500, 0, 500} {
				x, got, want := logits(n, mean), make([]float32, n), make([]float32, n)
				Softmax(x, got)
				if softmaxGo(x, want); !slices.EqualFunc(got, want, near) {
					t.Fatalf("softmax of %v: got %v, want %v", x, got, want)
				}
			}
		}
	})
}

func BenchmarkSoftmax(b *testing.B) {
	x, y := logits(4096, 0), make([]float32, 4096)
	optest.Benchmark(b, Target, func() { Softmax(x, y) }, func() { softmaxGo(x, y) })
}
