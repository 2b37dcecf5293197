package adam_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
)

// A trace is what became of some weights that started at zero, in units of the learning rate.
type trace struct {
	value       []float32
	state       adam.State[float32]
	longestStep float64
}

// A gradients function gives the gradient of an element at a step.
type gradients func(r *rand.Rand, step, i int) float64

func follow(t *testing.T, precision adam.Precision, cfg adam.Config, n, steps int, grad gradients) (got trace) {
	if testing.Short() && steps > 10 {
		t.Skip("thousands of steps are slow on an emulator")
	}
	cfg.LR = 1
	p, r := uniform[float32]("w", n, 0, 0), rand.New(rand.NewPCG(1, 2))
	o := newOptimizer(t, adam.Options{Moments: precision}, &cfg, p)
	before := make([]float32, n)
	for step := range steps {
		for i := range p.Grad {
			p.Grad[i] = float32(grad(r, step, i))
		}
		copy(before, p.Value)
		mustStep(t, o)
		for i, x := range p.Value {
			got.longestStep = max(got.longestStep, math.Abs(float64(x-before[i])))
		}
	}
	state, err := adam.StateOf[float32](o, p)
	must(t, err)
	got.value, got.state = p.Value, state
	return got
}

func average(x []float32) float64 { return mean(convert[float64](x)) }

func withBetas(beta1, beta2 float64) adam.Config {
	cfg := adam.DefaultConfig()
	cfg.Beta1, cfg.Beta2 = beta1, beta2
	return cfg
}

// An unbiased v with a spread gives steps that are on average a few percent longer.
func TestPackedFollowsFloat32(t *testing.T) {
	noisy := func(size float64) gradients {
		return func(r *rand.Rand, _, _ int) float64 { return size * (0.5 + r.NormFloat64()) }
	}
	spike := func(size float64) gradients {
		return func(r *rand.Rand, step, i int) float64 {
			return noisy(map[bool]float64{true: size, false: 1}[step == 50])(r, step, i)
		}
	}
	usual, tinyEps := adam.DefaultConfig(), adam.DefaultConfig()
	tinyEps.Eps = 1e-13
	for name, c := range map[string]struct {
		cfg  adam.Config
		grad gradients
	}{
		"beta2 0.95":        {withBetas(0.9, 0.95), noisy(1)},
		"beta2 0.999":       {usual, noisy(1)},
		"beta2 0.9999":      {withBetas(0.9, 0.9999), noisy(1)},
		"beta1 0":           {withBetas(0, 0.999), noisy(1)},
		"both betas 0":      {withBetas(0, 0), noisy(1)},
		"beta1 above beta2": {withBetas(0.95, 0.92), noisy(1)},
		"1e-12":             {tinyEps, noisy(1e-12)},
		"1e6":               {withBetas(0.9, 0.99), noisy(1e6)},
		"spike":             {withBetas(0.9, 0.99), spike(1e4)},
		"zeros":             {usual, func(r *rand.Rand, step, i int) float64 { return noisy(float64(1-min(step/100, 1)))(r, step, i) }},
		"one in 200":        {usual, func(r *rand.Rand, step, i int) float64 { return noisy(float64(1-min((step+i)%200, 1)))(r, step, i) }},
	} {
		t.Run(name, func(t *testing.T) {
			const n, steps = 1024, 3000
			got, want := follow(t, adam.Packed, c.cfg, n, steps, c.grad), follow(t, adam.Full, c.cfg, n, steps, c.grad)
			wantNear(t, "the distance over float32's", average(got.value)/average(want.value), 1.03, 0.09)
			wantNear(t, "v over float32's", average(got.state.V)/average(want.state.V), 1, 0.1)
			if got.longestStep > 4*want.longestStep {
				t.Errorf("the longest step is %v, and %v in float32", got.longestStep, want.longestStep)
			}
		})
	}
}

func TestPackedHoldsEverySizeInOneTensor(t *testing.T) {
	const sizes, each = 19, 128
	grad := func(r *rand.Rand, _, i int) float64 { return math.Pow10(i%sizes-12) * (1 + r.NormFloat64()/4) }
	got, want := follow(t, adam.Packed, adam.DefaultConfig(), sizes*each, 500, grad), follow(t, adam.Full, adam.DefaultConfig(), sizes*each, 500, grad)
	for size := range sizes {
		ratio := 0.0
		for i := size; i < sizes*each; i += sizes {
			ratio += float64(got.value[i]/want.value[i]) / each
		}
		wantNear(t, fmt.Sprint("the distance over float32's at 1e", size-12), ratio, 1, 0.1)
	}
}

func TestPackedTakesNoHugeStepOutsideItsRange(t *testing.T) {
	cfg := adam.DefaultConfig()
	cfg.Eps = 1e-13
	for _, size := range []float64{1e-16, 1e-14, 1e-13, 1e9, 1e18} {
		got := follow(t, adam.Packed, cfg, 256, 1500, func(_ *rand.Rand, step, _ int) float64 { return size * float64(1-min(step/1400, 1)) })
		if !(got.longestStep < 5) {
			t.Errorf("gradients of %v give a step of %v", size, got.longestStep)
		}
	}
}

func TestPackedComesToRest(t *testing.T) {
	got := follow(t, adam.Packed, withBetas(0.9, 0.95), 256, 2000, func(_ *rand.Rand, step, _ int) float64 { return float64(1 - min(step, 1)) })
	if slices.Max(got.state.V) != 0 || slices.Max(got.state.M) != 0 {
		t.Errorf("after 2,000 zero gradients m is up to %v and v up to %v", slices.Max(got.state.M), slices.Max(got.state.V))
	}
}

func TestPackedKeepsANonFiniteGradientToItsElement(t *testing.T) {
	grad := func(_ *rand.Rand, step, i int) float64 {
		if step == 1 && i < 3 {
			return []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i]
		}
		return 1
	}
	got, want := follow(t, adam.Packed, adam.DefaultConfig(), 40, 4, grad), follow(t, adam.Full, adam.DefaultConfig(), 40, 4, grad)
	for i := range got.value {
		if v, wantV := float64(got.state.V[i]), float64(want.state.V[i]); math.IsNaN(float64(got.value[i])) != (i < 3) ||
			math.IsNaN(v) != math.IsNaN(wantV) || math.IsInf(v, 0) != math.IsInf(wantV, 0) {
			t.Errorf("element %d is %v with v %v; in float32 %v with %v", i, got.value[i], v, want.value[i], wantV)
		}
	}
}

func TestPackedRefusesByName(t *testing.T) {
	for word, spoil := range map[string]func(*adam.Config){
		"AMSGrad":            func(c *adam.Config) { c.AMSGrad = true },
		"Beta1 0.99 ":        func(c *adam.Config) { c.Beta1, c.Beta2 = 0.99, 0.95 },
		"Beta2 0 ":           func(c *adam.Config) { c.Beta2 = 0 },
		"Beta2 0.9999999 ":   func(c *adam.Config) { c.Beta2 = 0.9999999 },
		"Eps is 1e-15; Pack": func(c *adam.Config) { c.Eps = 1e-15 },
	} {
		cfg := withLR(0.1)
		o := newOptimizer(t, adam.Options{Moments: adam.Packed}, cfg, uniform[float32]("w", 4, 1, 1))
		mustStep(t, o)
		before := digest(t, o)
		spoil(cfg)
		_, err := o.Step()
		wantError(t, err, adam.ErrConfig, word, "Packed", `"w"`)
		wantError(t, o.Add(cfg, uniform[float32]("b", 4, 1, 1)), adam.ErrConfig, word)
		if digest(t, o) != before {
			t.Errorf("%s: the state changed", word)
		}
	}
	o := newOptimizer(t, adam.Options{Moments: adam.Packed}, withLR(0.1))
	wantError(t, o.Add(withLR(0.1), uniform[float64]("w", 4, 1, 1)), adam.ErrConfig, "float64", "Packed")
}

func TestCheckpointsMoveBetweenPrecisions(t *testing.T) {
	for _, from := range precisions {
		for _, to := range precisions {
			n := map[bool]int{true: 100, false: 40_000}[testing.Short()]
			m, other := newModel[float32](n, 3), newModel[float32](n, 3)
			o, loaded := newOptimizer(t, adam.Options{Moments: from}, withLR(0.1), m.params...), newOptimizer(t, adam.Options{Moments: to}, withLR(0.1), other.params...)
			m.train(t, o, 0, 3)
			var file bytes.Buffer
			must(t, o.Save(&file, nil))
			_, err := loaded.Load(bytes.NewReader(file.Bytes()), int64(file.Len()), adam.LoadOptions{Convert: from == adam.BFloat16 || to == adam.BFloat16})
			must(t, err)
			got, want := stateOf(t, loaded), stateOf(t, o)
			for i, v := range want["w0.exp_avg_sq"] {
				share := map[adam.Precision]float64{adam.BFloat16: 0x1p-8, adam.Packed: 0x1p-3}[to]
				wantNear(t, "v", got["w0.exp_avg_sq"][i], v, share*(v+0x1p-84))
				wantNear(t, "m", got["w0.exp_avg"][i], want["w0.exp_avg"][i], share*(math.Abs(want["w0.exp_avg"][i])+math.Sqrt(v)/64+1e-11))
			}
		}
	}
}

func TestPackedRefusesASecondMomentAboveItsRange(t *testing.T) {
	full := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 4, 1, 1e9))
	mustStep(t, full)
	p := uniform[float32]("w", 4, 2, 1)
	o := newOptimizer(t, adam.Options{Moments: adam.Packed}, withLR(0.1), p)
	before := digest(t, o)
	_, err := o.LoadFile(save(t, full))
	wantError(t, err, adam.ErrCheckpoint, "w.exp_avg_sq", "packed")
	wantError(t, adam.SetState(o, p, adam.State[float32]{V: []float32{0, 0, 0, 1e13}}), adam.ErrConfig, "V has", "packed")
	if digest(t, o) != before {
		t.Error("the state changed")
	}
	must(t, adam.SetState(o, p, adam.State[float32]{M: []float32{0, 0, 0, 1e30}, V: []float32{0, 0, 0, 1}}))
}
