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
	"float32":                         "9f78c5126b304348",
	"float64":                         "5956d00667afcf66",
	"float32+bfloat16moments":         "407898fa1f357408",
	"bfloat16+master":                 "6f5302f3336bf9c8",
	"bfloat16+master+bfloat16moments": "57eba3edc17a710c",
	"bfloat16":                        "f0c7344ce3412766",
	"bfloat16+bfloat16moments":        "8879e6c00ec404c3",
	"float16+master":                  "3a5bd19ac002f7dd",
	"float16+master+bfloat16moments":  "14ccb024e556da20",
	"float32+packedmoments":           "7f73f713712c5f05",
	"bfloat16+packedmoments":          "d30db7d368be9056",
	"float16+master+packedmoments":    "ceefda92e1e9d6c1",
}

// trained returns the digest of a few steps with every option, on a model with a tensor of n elements.
func trained(t *testing.T, build func(...int) model, opts adam.Options, n int) string {
	m := build(1, n, 0, 77, 1025, 300)
	opts.MaxNorm, opts.Seed = 5, 7
	o := newOptimizer(t, opts, new(adam.DefaultAdamWConfig()), m.params[:3]...)
	must(t, o.Add(&adam.Config{LR: 0.03, Beta1: 0.7, Beta2: 0.95, Eps: 1e-6, WeightDecay: 0.1, AMSGrad: opts.Moments != adam.Packed, Maximize: true}, m.params[3:]...))
	m.train(t, o, 0, 4)
	return digest(t, o)
}

func TestSameBitsEverywhere(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, s := range storages {
			s.opts.Target = target
			if got := trained(t, s.model, s.opts, 20_003); got != sameBits[s.name] {
				t.Errorf("%s: the digest is %s, want %s", s.name, got, sameBits[s.name])
			}
		}
	})
}

func TestSameBitsOnAnyThreadCount(t *testing.T) {
	for i, s := range storages {
		t.Run(s.name, func(t *testing.T) {
			if i > 0 && testing.Short() {
				t.Skip("a large model is slow on an emulator")
			}
			const n = 500_003
			s.opts.Threads = 1
			want := trained(t, s.model, s.opts, n)
			if s.opts.Threads = 3; trained(t, s.model, s.opts, n) != want {
				t.Errorf("%s differs on 3 threads", s.name)
			}
		})
	}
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
	for i, s := range storages {
		n := 330_000 // enough for two threads
		if i > 0 && testing.Short() {
			n = 1000
		}
		m, opts := s.model(n, 7), s.opts
		opts.MaxNorm, opts.Threads = 1, 2
		o := newOptimizer(t, opts, withLR(0.1), m.params...)
		m.train(t, o, 0, 1)
		if n := testing.AllocsPerRun(5, func() { mustStep(t, o) }); n > 0 {
			t.Errorf("%s: %v allocations in a step", s.name, n)
		}
	}
	p, state := uniform[float32]("", 1000, 1, 1), new(adam.State[float32])
	// Step uses a sync.Pool, which under the race detector drops a quarter of what it is given.
	counts := make([]float64, 30)
	for i := range counts {
		counts[i] = testing.AllocsPerRun(1, func() { must(t, adam.Step(p.Value, p.Grad, state, adam.DefaultConfig())) })
	}
	if fewest := slices.Min(counts); fewest > 0 {
		t.Errorf("at least %v allocations in each Step", fewest)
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
