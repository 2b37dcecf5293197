package adam_test

import (
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// sameBits holds on every target, thread count and architecture. The results are
// right by the golden tests; a deliberate change to the formula changes these.
var sameBits = map[string]string{
	"float32":                         "cbd286deec17be2e",
	"float64":                         "c906f00aed34532a",
	"float32+bfloat16moments":         "620340312cf013c5",
	"bfloat16+master":                 "3f92dc4ef10311ee",
	"bfloat16+master+bfloat16moments": "5a7bb7b2be2ef99a",
	"bfloat16":                        "cd14d670d9103bc5",
	"bfloat16+bfloat16moments":        "bee3b8d8c0f2913a",
	"float16+master":                  "7ea85d4cada4596c",
	"float16+master+bfloat16moments":  "bfa0fe453ef068fa",
}

func TestSameBitsEverywhere(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, s := range storages {
			for _, threads := range []int{3, 1} {
				if threads == 1 && testing.Short() {
					continue
				}
				m, opts := s.model(1, 320_003, 0, 77, 16_385, 300), s.opts
				opts.Target, opts.Threads, opts.MaxNorm, opts.Seed = target, threads, 50, 7
				o := newOptimizer(t, opts, new(adam.DefaultAdamWConfig()), m.params[:3]...)
				must(t, o.Add(&adam.Config{LR: 0.03, Beta1: 0.7, Beta2: 0.95, Eps: 1e-6, WeightDecay: 0.1, AMSGrad: true, Maximize: true}, m.params[3:]...))
				m.train(t, o, 0, 4)
				if got := digest(t, o); got != sameBits[s.name] {
					t.Errorf("%s on %d threads: the digest is %s, want %s", s.name, threads, got, sameBits[s.name])
				}
			}
		}
	})
}

// A float32 coefficient hides the last bits of the norm, so they get their own test.
func TestSameNormEverywhere(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, threads := range []int{1, 2, 5} {
			m := newModel[float32](5, 900_001, 16_383, 129)
			m.backward(0)
			norm := mustStep(t, newOptimizer(t, adam.Options{SkipNonFinite: true, Target: target, Threads: threads}, withLR(0), m.params...)).GradNorm
			if got, want := math.Float64bits(norm), uint64(0x407529d9b1c72ba2); got != want {
				t.Errorf("on %d threads the norm is %v (%#x), want %#x", threads, norm, got, want)
			}
		}
	})
}

func TestStepsDoNotAllocate(t *testing.T) {
	for _, s := range storages {
		m, opts := s.model(330_000, 7), s.opts
		opts.MaxNorm, opts.Threads = 1, 2
		o := newOptimizer(t, opts, withLR(0.1), m.params...)
		m.train(t, o, 0, 1)
		if n := testing.AllocsPerRun(5, func() { mustStep(t, o) }); n > 0 {
			t.Errorf("%s: %v allocations in a step", s.name, n)
		}
	}
	p, state := uniform[float32]("", 1000, 1, 1), new(adam.State[float32])
	if n := testing.AllocsPerRun(100, func() { must(t, adam.Step(p.Value, p.Grad, state, adam.DefaultConfig())) }); n > 0 {
		t.Errorf("%v allocations in Step", n)
	}
}

func TestSeparateStatesStepConcurrently(t *testing.T) {
	const n = 330_000
	grad := noise[float32](1, n)
	results := make([][]float32, 2+runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for i := range results {
		p := &adam.Param[float32]{Value: noise[float32](2, n), Grad: grad}
		results[i] = p.Value
		o, state := newOptimizer(t, adam.Options{}, withLR(0.1), p), new(adam.State[float32])
		wg.Go(func() {
			for range 3 {
				var err error
				if i%2 == 0 {
					_, err = o.Step()
				} else {
					err = adam.Step(p.Value, grad, state, *withLR(0.1))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	for i, r := range results {
		if !slices.Equal(r, results[0]) {
			t.Errorf("run %d differs from the first", i)
		}
	}
}
