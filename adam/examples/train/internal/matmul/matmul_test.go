package matmul

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func TestKnownProduct(t *testing.T) {
	c := make([]float32, 4)
	Product(2, 3, 2, []float32{1, 2, 3, 4, 5, 6}, []float32{7, 8, 9, 10, 11, 12}, c)
	if want := []float32{58, 64, 139, 154}; !slices.Equal(c, want) {
		t.Errorf("got %v, want %v", c, want)
	}
}

func TestSameBitsAsTheTwin(t *testing.T) {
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
			rows, inner, cols := r.IntN(20), r.IntN(20), r.IntN(40)
			a, b, got, want := random(rows*inner), random(inner*cols), random(rows*cols), random(rows*cols)
			Product(rows, inner, cols, a, b, got)
			if productGo(rows, inner, cols, a, b, want); !slices.Equal(got, want) {
				t.Fatalf("the products of %dx%d and %dx%d differ", rows, inner, inner, cols)
			}
		}
	})
}
