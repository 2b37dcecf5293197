package adam_test

import (
	"math"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

func TestFloat16WithZeroGradientStaysPut(t *testing.T) {
	p := uniform[half.Float16]("w", 40, 0.25, 0)
	o := newOptimizer(t, adam.Options{}, withLR(0.1), p)
	mustStep(t, o)
	wantNear(t, "the mean", mean(stateOf(t, o)["w"]), 0.25, 0)
}

// Rounding to nearest would leave every value at 1.
func TestSmallUpdatesMoveBFloat16(t *testing.T) {
	for _, opts := range []adam.Options{{}, {NoMaster: true}, {NoMaster: true, Moments: adam.BFloat16}} {
		o := newOptimizer(t, opts, withLR(1e-4), uniform[half.BFloat16]("w", 4096, 1, 1))
		for range 1000 {
			mustStep(t, o)
		}
		wantNear(t, "the mean", mean(stateOf(t, o)["w"]), 0.9, 0.003)
	}
}

// Rounding to nearest would leave every moment at 1.
func TestBFloat16SecondMomentDecays(t *testing.T) {
	p, cfg := uniform[float32]("w", 4096, 1, 1), withLR(0)
	o := newOptimizer(t, adam.Options{Moments: adam.BFloat16, ZeroGrad: true}, cfg, p)
	cfg.Beta2 = 0
	mustStep(t, o)
	cfg.Beta2 = 0.999
	for _, want := range []float64{0.368, 0.135} {
		for range 1000 {
			mustStep(t, o)
		}
		wantNear(t, "the mean", mean(stateOf(t, o)["w.exp_avg_sq"]), want, want/100)
	}
}

func TestStochasticRoundingIsUnbiased(t *testing.T) {
	const n, ulp = 1 << 16, 0x1p-8 // of a bfloat16 just below 1
	for _, fraction := range []float64{0.01, 0.25, 0.5, 0.9} {
		o := newOptimizer(t, adam.Options{NoMaster: true}, withLR(fraction*ulp), uniform[half.BFloat16]("w", n, 1, 1))
		mustStep(t, o)
		w := stateOf(t, o)["w"]
		fourSigma := 4 * math.Sqrt(fraction*(1-fraction)/n)
		wantNear(t, "the share that moved", (1-mean(w))/ulp, fraction, fourSigma)
		both := 0.0
		for i := range n - 1 {
			both += (1 - w[i]) * (1 - w[i+1]) / (ulp * ulp * n)
		}
		wantNear(t, "the share of neighbours that both moved", both, fraction*fraction, 2*fourSigma)
	}
}

func TestNoiseDependsOnNameAndSeedAlone(t *testing.T) {
	run := func(seed uint64, names ...string) tensors {
		o := newOptimizer(t, adam.Options{NoMaster: true, Seed: seed}, withLR(1e-3))
		for _, name := range names {
			must(t, o.Add(withLR(1e-3), uniform[half.BFloat16](name, 256, 1, 1)))
		}
		mustStep(t, o)
		return stateOf(t, o)
	}
	first := run(1, "a", "b")
	if slices.Equal(first["a"], first["b"]) {
		t.Error("two equal parameters got the same noise")
	}
	if slices.Equal(first["a"], run(2, "a")["a"]) {
		t.Error("two seeds gave the same noise")
	}
	if !slices.Equal(first["b"], run(1, "b")["b"]) {
		t.Error("a parameter's noise depends on its place")
	}
}

func TestCallersValueWinsOverTheMaster(t *testing.T) {
	t.Run("bfloat16", prune[half.BFloat16])
	t.Run("float16", prune[half.Float16])
}

func prune[T adam.Element](t *testing.T) {
	p := uniform[T]("w", 40, 1, 1)
	o := newOptimizer(t, adam.Options{}, withLR(1e-4), p)
	mustStep(t, o)
	clear(p.Value[:1])
	mustStep(t, o)
	master := stateOf(t, o)["w.master"]
	wantNear(t, "the pruned value", master[0], -1e-4, 1e-7)
	wantNear(t, "its neighbour", master[1], 1-2e-4, 1e-7)
}
