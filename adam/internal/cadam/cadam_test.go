//go:build cgo

package cadam

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/builder/optest"
	"github.com/simdop/simdop/simd"
)

func TestSameBitsAsTheAssembly(t *testing.T) {
	if Target() != simd.Best() {
		t.Fatalf("the variant is %v, want %v", Target(), simd.Best())
	}
	r := rand.New(rand.NewPCG(1, 1))
	random := func(n int) (x []float32) {
		for range n {
			x = append(x, float32(math.Ldexp(r.NormFloat64(), -r.IntN(2)*r.IntN(140))))
		}
		return x
	}
	same := func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }
	for n := range 131 {
		options := uint32(n % 8)
		cfg := adam.Config{LR: r.Float64(), Beta1: r.Float64(), Beta2: 0.999, Eps: []float64{1e-15, 1e-8}[n/8%2], WeightDecay: float64(n%3) / 10, AMSGrad: n%5 < 2,
			Decoupled: options&Decoupled != 0, Maximize: options&Maximize != 0, NoBiasCorrection: options&NoBiasCorrection != 0}
		if n/16%2 == 1 { // with the smaller Eps, some gradients are then dropped
			cfg.Beta2 = 1 - 0x1p-53
		}
		want, state := random(n), adam.State[float32]{Step: int64(n * n * n * n)}
		p, m, v, vmax := slices.Clone(want), make([]float32, n), make([]float32, n), []float32(nil)
		if cfg.AMSGrad {
			vmax = make([]float32, n)
		}
		for range 5 {
			g := random(n)
			if err := adam.Step(want, g, &state, cfg); err != nil {
				t.Fatal(err)
			}
			AdamStep(p, g, m, v, vmax, state.Step, options, cfg.LR, cfg.Beta1, cfg.Beta2, cfg.Eps, cfg.WeightDecay)
		}
		if !slices.EqualFunc(slices.Concat(p, m, v, vmax), slices.Concat(want, state.M, state.V, state.VMax), same) {
			t.Fatalf("%d elements with %+v differ", n, cfg)
		}
	}
}

func TestEveryVariant(t *testing.T) {
	if testing.Short() {
		t.Skip("starts other processes")
	}
	optest.EachTarget(t, Target, TestSameBitsAsTheAssembly)
}

func TestCallDoesNotAllocate(t *testing.T) {
	n := testing.AllocsPerRun(10, func() {
		var p, g, m, v [4]float32 // these would escape to the heap but for SIMDOP_NOESCAPE
		AdamStep(p[:], g[:], m[:], v[:], nil, 1, 0, 0.1, 0.9, 0.999, 1e-8, 0)
	})
	if n > 0 {
		t.Errorf("%v allocations in a call", n)
	}
}
