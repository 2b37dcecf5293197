package adam_test

import (
	"math"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
)

func TestFirstStep(t *testing.T) {
	for _, c := range []struct {
		name       string
		p, g, want float64
		change     func(*adam.Config)
	}{
		{"Adam", 1, 1, 0.9, func(*adam.Config) {}},
		{"AdamW decays before the update", 1, 1, 0.89, func(c *adam.Config) { c.WeightDecay, c.Decoupled = 0.1, true }},
		{"L2 decay", 1, 1, 0.9, func(c *adam.Config) { c.WeightDecay = 0.1 }},
		{"epsilon comes after bias correction", 0, 1e-8, -0.5, func(c *adam.Config) { c.LR = 1 }},
		{"a tiny epsilon", 0, 1e-15, -0.5, func(c *adam.Config) { c.LR, c.Eps = 1, 1e-15 }},
		{"Maximize", 1, 1, 1.1, func(c *adam.Config) { c.Maximize = true }},
		{"NoBiasCorrection", 1, 1, 1 - 0.01/math.Sqrt(0.001), func(c *adam.Config) { c.NoBiasCorrection = true }},
		{"betas of 0", 1, -3, 1.1, func(c *adam.Config) { c.Beta1, c.Beta2 = 0, 0 }},
	} {
		t.Run(c.name, func(t *testing.T) {
			cfg := withLR(0.1)
			c.change(cfg)
			wantNear(t, "float32", firstStep[float32](t, c.p, c.g, cfg), c.want, 1e-6)
			wantNear(t, "float64", firstStep[float64](t, c.p, c.g, cfg), c.want, 1e-6)
		})
	}
}

func firstStep[T adam.Float](t *testing.T, value, grad float64, cfg *adam.Config) float64 {
	p := uniform[T]("", 19, value, grad)
	must(t, adam.Step(p.Value, p.Grad, new(adam.State[T]), *cfg))
	if slices.Min(p.Value) != slices.Max(p.Value) {
		t.Errorf("equal elements became %v", p.Value)
	}
	return float64(p.Value[0])
}

// One element at a time takes neither vectors nor threads.
func TestStepAroundChunkEdges(t *testing.T) {
	const chunk = 1 << 14
	cfg := adam.DefaultAdamWConfig()
	start, grad := noise[float32](1, 21*chunk+1), noise[float32](2, 21*chunk+1)
	want := slices.Clone(start)
	for lo := 0; lo < len(want); lo += 1000 {
		hi := min(lo+1000, len(want))
		must(t, adam.Step(want[lo:hi], grad[lo:hi], new(adam.State[float32]), cfg))
	}
	for _, edge := range []int{1, chunk, 2 * chunk, 20 * chunk, 21 * chunk} {
		for n := edge - 1; n <= edge+1; n++ {
			got := slices.Clone(start)
			must(t, adam.Step(got[:n], grad[:n], new(adam.State[float32]), cfg))
			if !slices.Equal(got[:n], want[:n]) || !slices.Equal(got[n:], start[n:]) {
				t.Errorf("%d elements at once differ from the same in small parts", n)
			}
		}
	}
}

func TestStepErrorsChangeNothing(t *testing.T) {
	type call struct {
		p, g []float32
		s    *adam.State[float32]
		cfg  adam.Config
	}
	for message, c := range map[string]struct {
		kind  error
		spoil func(*call)
	}{
		"grad has 3 elements, param has 4": {adam.ErrLength, func(c *call) { c.g = c.g[:3] }},
		"grad has 0 elements":              {adam.ErrLength, func(c *call) { c.g = nil }},
		"state.V has 5 elements":           {adam.ErrLength, func(c *call) { c.s.V = make([]float32, 5) }},
		"grad overlaps param":              {adam.ErrOverlap, func(c *call) { c.g = c.p[3:7] }},
		"state.V overlaps grad":            {adam.ErrOverlap, func(c *call) { c.s.V = c.g }},
		"state is nil":                     {adam.ErrConfig, func(c *call) { c.s = nil }},
		"step count is -1":                 {adam.ErrConfig, func(c *call) { c.s.Step = -1 }},
		"LR is NaN":                        {adam.ErrConfig, func(c *call) { c.cfg.LR = math.NaN() }},
		"LR is -0.1":                       {adam.ErrConfig, func(c *call) { c.cfg.LR = -0.1 }},
		"Beta1 is 1":                       {adam.ErrConfig, func(c *call) { c.cfg.Beta1 = 1 }},
		"Beta2 is -0.5":                    {adam.ErrConfig, func(c *call) { c.cfg.Beta2 = -0.5 }},
		"Eps is 1e-17":                     {adam.ErrConfig, func(c *call) { c.cfg.Eps = 1e-17 }},
		"WeightDecay is +Inf":              {adam.ErrConfig, func(c *call) { c.cfg.WeightDecay = math.Inf(1) }},
	} {
		t.Run(message, func(t *testing.T) {
			values, state := noise[float32](1, 8), new(adam.State[float32])
			args := call{values[:4], noise[float32](2, 4), state, adam.DefaultConfig()}
			c.spoil(&args)
			wantError(t, adam.Step(args.p, args.g, args.s, args.cfg), c.kind, message)
			if !slices.Equal(values, noise[float32](1, 8)) || state.M != nil || state.Step > 0 {
				t.Error("the failed step changed something")
			}
		})
	}
}

func TestTinyMomentsBecomeZeroWithoutTurningSubnormal(t *testing.T) {
	cfg := adam.DefaultConfig()
	cfg.Beta2, cfg.AMSGrad = 0.9, true
	for _, later := range []float64{0, 1e-20, 1e-40} {
		p := uniform[float32]("", 19, 1, 1)
		var s adam.State[float32]
		for range 2000 {
			must(t, adam.Step(p.Value, p.Grad, &s, cfg))
			if m, v := s.M[0], s.V[0]; m != 0 && m < 0x1p-100 || v != 0 && v < 0x1p-126 {
				t.Fatalf("gradients of %v left the moments %v and %v", later, m, v)
			}
			p.Grad = uniform[float32]("", 19, 0, later).Grad
		}
		if wantM := later == 1e-20; s.V[0] != 0 || (s.M[0] != 0) != wantM {
			t.Errorf("gradients of %v ended with the moments %v and %v", later, s.M[0], s.V[0])
		}
	}
}

func TestMomentsJustAboveTheFloorsAreKept(t *testing.T) {
	var s adam.State[float32]
	must(t, adam.Step(make([]float32, 2), []float32{0x1p-100 * 10.1, 0x1p-63 * 32}, &s, adam.DefaultConfig()))
	wantNear(t, "m over its floor", float64(s.M[0])*0x1p100, 1.01, 1e-6)
	wantNear(t, "v over its floor", float64(s.V[1])*0x1p126, 1.024, 1e-6)
}
