package adam_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/simd"
)

func TestEmptyParameters(t *testing.T) {
	for _, sizes := range [][]int{{4, 0}, {0, 4}, {0}, {}} {
		var params []adam.Parameter
		for _, n := range sizes {
			params = append(params, uniform[float32]("", n, 1, 1))
		}
		o := newOptimizer(t, adam.Options{MaxNorm: 10}, withLR(0.1), params...)
		mustStep(t, o)
		for _, p := range params {
			for _, x := range p.(*adam.Param[float32]).Value {
				wantNear(t, fmt.Sprint("a value among ", sizes), float64(x), 0.9, 1e-6)
			}
		}
		_, err := o.LoadFile(save(t, o))
		must(t, err)
	}
}

func TestEachParameterCountsItsOwnSteps(t *testing.T) {
	early, late := uniform[float32]("early", 4, 1, 1), &adam.Param[float32]{Name: "late", Value: []float32{1}}
	o := newOptimizer(t, adam.Options{}, withLR(0.1), early, late)
	for range 999 {
		mustStep(t, o)
	}
	late.Grad = []float32{1}
	mustStep(t, o)
	wantNear(t, "the late value", float64(late.Value[0]), 0.9, 1e-6)
	if state := stateOf(t, o); state["early.step"][0] != 1000 || state["late.step"][0] != 1 {
		t.Errorf("the counts are %v and %v", state["early.step"], state["late.step"])
	}
}

func TestSchedulesAndRebinding(t *testing.T) {
	a, b := uniform[float32]("a", 4, 1, 1), uniform[float64]("b", 4, 1, 1)
	scheduled := withLR(0.1)
	o := newOptimizer(t, adam.Options{}, scheduled, a)
	must(t, o.Add(withLR(0.2), b))
	mustStep(t, o)
	old := a.Value
	a.Value, scheduled.LR = []float32{5, 5, 5, 5}, 0.01
	mustStep(t, o)
	wantNear(t, "the old slice", float64(old[0]), 0.9, 1e-6)
	wantNear(t, "the new slice", float64(a.Value[0]), 4.99, 1e-6)
	wantNear(t, "the other group", b.Value[0], 0.6, 1e-6)
}

func TestGradientsAreOnlyReadUnlessZeroGrad(t *testing.T) {
	for _, zero := range []bool{false, true} {
		p, want := uniform[float32]("", 300, 1, 7), float32(7)
		_, err := newOptimizer(t, adam.Options{MaxNorm: 1, ZeroGrad: zero}, withLR(0.1), p).StepScaled(2)
		must(t, err)
		if zero {
			want = 0
		}
		if slices.Min(p.Grad) != want || slices.Max(p.Grad) != want {
			t.Errorf("with ZeroGrad %v the gradients are %v", zero, p.Grad)
		}
	}
}

func TestNonFiniteGradientSkipsTheStep(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, bad := range []float64{math.Inf(1), math.Inf(-1), math.NaN()} {
			first, last := uniform[float64]("", 100, 1, 1), uniform[half.Float16]("", 40_000, 1, 1)
			o := newOptimizer(t, adam.Options{SkipNonFinite: true, ZeroGrad: true, Target: target}, withLR(0.1), first, last)
			mustStep(t, o)
			before := digest(t, o)
			first.Grad[0], last.Grad[len(last.Grad)-1] = 1, half.ToFloat16(float32(bad))
			if result := mustStep(t, o); !result.Skipped || digest(t, o) != before {
				t.Errorf("a gradient of %v gave %+v, or changed the state", bad, result)
			}
			if first.Grad[0] != 0 || last.Grad[len(last.Grad)-1].Bits() != 0 {
				t.Error("the skipped step left gradients")
			}
		}
	})
}

func TestHugeFiniteGradientsAreClipped(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for size, p := range map[float64]adam.Parameter{
			1e30: uniform[float32]("w", 100, 1, 1e30), 3e38: uniform[float32]("w", 100, 1, 3e38), 1e200: uniform[float64]("w", 100, 1, 1e200),
		} {
			o := newOptimizer(t, adam.Options{MaxNorm: 1, Target: target}, withLR(0.1), p)
			wantNear(t, "the norm over the size", mustStep(t, o).GradNorm/size, 10, 1e-6)
			state := stateOf(t, o)
			wantNear(t, "the first moment", state["w.exp_avg"][0], 0.01, 1e-7)
			wantNear(t, "the value", state["w"][0], 0.9, 1e-6)
		}
	})
}

func TestNewRefuses(t *testing.T) {
	for message, opts := range map[string]adam.Options{
		"MaxNorm is -1": {MaxNorm: -1}, "MaxNorm is NaN": {MaxNorm: math.NaN()}, "Moments is 7": {Moments: 7}, "Threads is -2": {Threads: -2},
	} {
		_, err := adam.New(opts)
		wantError(t, err, adam.ErrConfig, message)
	}
	for _, target := range append(allTargets, 99) {
		if !slices.Contains(simd.Supported(), target) {
			_, err := adam.New(adam.Options{Target: target})
			wantError(t, err, simd.ErrUnsupported, target.String())
		}
	}
}

func TestAddIsAllOrNothing(t *testing.T) {
	w := uniform[float32]("w", 12, 1, 1)
	named := func(name string) adam.Parameter { return uniform[float32](name, 1, 1, 1) }
	for message, c := range map[string]struct {
		kind  error
		param adam.Parameter
	}{
		`"b": grad has 10 elements, value has 12`: {adam.ErrLength, &adam.Param[float32]{Name: "b", Value: make([]float32, 12), Grad: make([]float32, 10)}},
		"shape [2 3] has 6 elements, value has 1": {adam.ErrLength, &adam.Param[float32]{Shape: []int{2, 3}, Value: []float32{1}}},
		"negative dimension":                      {adam.ErrLength, &adam.Param[float32]{Shape: []int{-1, -1}, Value: []float32{1}}},
		`"w": the name is taken`:                  {adam.ErrName, named("w")},
		`the state of "w"`:                        {adam.ErrName, named("w.step")},
		`as "good.master"`:                        {adam.ErrName, named("good")},
		"reserve":                                 {adam.ErrName, named("__metadata__")},
		"UTF-8":                                   {adam.ErrName, named("\xff")},
		"add a tied weight once":                  {adam.ErrOverlap, &adam.Param[float32]{Value: w.Value[11:]}},
		"parameter 2 is nil":                      {adam.ErrConfig, (*adam.Param[float32])(nil)},
		"float64 values cannot have BFloat16":     {adam.ErrConfig, uniform[float64]("", 1, 1, 1)},
		"float16 values need a master":            {adam.ErrConfig, uniform[half.Float16]("", 1, 1, 1)},
	} {
		t.Run(message, func(t *testing.T) {
			o := newOptimizer(t, adam.Options{Moments: adam.BFloat16, NoMaster: true}, withLR(0.1), w)
			before := digest(t, o)
			wantError(t, o.Add(withLR(0.1), named("good.master"), c.param), c.kind, message)
			if digest(t, o) != before {
				t.Error("the failed Add added something")
			}
			must(t, o.Add(withLR(0.1), named("good.master")))
		})
	}
}

func TestAddingAParameterAgainLeavesTheFirst(t *testing.T) {
	p := uniform[float32]("", 4, 1, 1)
	o := newOptimizer(t, adam.Options{}, withLR(0.1), p)
	wantError(t, o.Add(withLR(0.1), p), adam.ErrOverlap, `"1": value overlaps the value of "0"`)
	must(t, o.Remove(p))
}

func TestOptimizerErrorsChangeNothing(t *testing.T) {
	type params = [2]*adam.Param[float32]
	for message, c := range map[string]struct {
		kind  error
		spoil func(p params, cfg *adam.Config, scale *float64)
	}{
		`"b": value has 3 elements, and had 4`: {adam.ErrLength, func(p params, _ *adam.Config, _ *float64) { p[1].Value = p[1].Value[:3] }},
		`"b": grad has 0 elements`:             {adam.ErrLength, func(p params, _ *adam.Config, _ *float64) { p[1].Grad = []float32{} }},
		"add a tied weight once":               {adam.ErrOverlap, func(p params, _ *adam.Config, _ *float64) { p[1].Value = p[0].Value }},
		"give each its own memory":             {adam.ErrOverlap, func(p params, _ *adam.Config, _ *float64) { p[1].Grad = p[0].Value }},
		"gradients cannot be shared":           {adam.ErrOverlap, func(p params, _ *adam.Config, _ *float64) { p[1].Grad = p[0].Grad }},
		`"a": LR is NaN`:                       {adam.ErrConfig, func(_ params, cfg *adam.Config, _ *float64) { cfg.LR = math.NaN() }},
		"scale is 0":                           {adam.ErrConfig, func(_ params, _ *adam.Config, scale *float64) { *scale = 0 }},
	} {
		t.Run(message, func(t *testing.T) {
			p, cfg, scale := params{uniform[float32]("a", 4, 1, 1), uniform[float32]("b", 4, 1, 1)}, withLR(0.1), 1.0
			o := newOptimizer(t, adam.Options{ZeroGrad: true}, cfg, p[0], p[1])
			before, sound := digest(t, o), *p[1]
			c.spoil(p, cfg, &scale)
			for range 2 { // the second time, nothing has moved
				_, err := o.StepScaled(scale)
				wantError(t, err, c.kind, message)
			}
			if *p[1] = sound; digest(t, o) != before || p[0].Grad[0] != 1 {
				t.Error("the failed step changed something")
			}
		})
	}
}

func TestGradientsMayBeShared(t *testing.T) {
	a, b := uniform[float32]("a", 4, 1, 1), uniform[float32]("b", 4, 2, 0)
	b.Grad = a.Grad
	mustStep(t, newOptimizer(t, adam.Options{}, withLR(0.1), a, b))
	wantNear(t, "the second value", float64(b.Value[3]), 1.9, 1e-6)
}

func TestLossScale(t *testing.T) {
	p := uniform[half.Float16]("w", 4, 1, 0)
	o := newOptimizer(t, adam.Options{SkipNonFinite: true}, withLR(0.1), p)
	scale := adam.DefaultLossScale()
	scale.Interval = 2
	// A true gradient of 3 overflows float16 from a scale of 32768.
	for i, want := range []float64{32768, 16384, 16384, 32768, 16384} {
		p.Grad[0] = half.ToFloat16(float32(3 * scale.Scale))
		result, err := scale.Step(o)
		must(t, err)
		if scale.Scale != want || !result.Skipped && result.GradNorm != 3 {
			t.Fatalf("after step %d the scale is %v, want %v; the result is %+v", i, scale.Scale, want, result)
		}
	}
	wantNear(t, "the steps taken", stateOf(t, o)["w.step"][0], 2, 0)
	_, err := scale.Step(newOptimizer(t, adam.Options{}, withLR(0.1)))
	wantError(t, err, adam.ErrConfig, "SkipNonFinite")
}

func TestLossScaleStaysInItsRange(t *testing.T) {
	for _, c := range []struct{ from, grad, want float64 }{
		{1.5, math.Inf(1), 1}, {1, math.Inf(1), 1}, {0.25, math.Inf(1), 0.25}, {0x1.8p63, 1, 0x1p64}, {0x1p70, 1, 0x1p70},
	} {
		scale := adam.LossScale{Scale: c.from, Interval: 1}
		_, err := scale.Step(newOptimizer(t, adam.Options{SkipNonFinite: true}, withLR(0.1), uniform[float32]("", 1, 1, c.grad)))
		must(t, err)
		wantNear(t, fmt.Sprint("the scale after ", c.from), scale.Scale, c.want, 0)
	}
}

func TestDefaultsArePyTorchs(t *testing.T) {
	want := adam.Config{LR: 1e-3, Beta1: 0.9, Beta2: 0.999, Eps: 1e-8}
	if got := adam.DefaultConfig(); got != want {
		t.Errorf("Adam has %+v", got)
	}
	want.WeightDecay, want.Decoupled = 0.01, true
	if got := adam.DefaultAdamWConfig(); got != want {
		t.Errorf("AdamW has %+v", got)
	}
	if got := adam.DefaultLossScale(); got != (adam.LossScale{Scale: 65536, Interval: 2000}) {
		t.Errorf("the loss scale is %+v", got)
	}
}

func TestAMSGradKeepsItsMaximumWhileItIsOff(t *testing.T) {
	p, cfg := uniform[float32]("w", 19, 1, 4), &adam.Config{Beta2: 0.5, Eps: 1e-8, AMSGrad: true}
	o := newOptimizer(t, adam.Options{ZeroGrad: true}, cfg, p)
	for range 100 {
		mustStep(t, o)
	}
	wantNear(t, "the maximum", mean(stateOf(t, o)["w.max_exp_avg_sq"]), 8, 0)
	for _, cfg.AMSGrad = range []bool{false, true} {
		mustStep(t, o)
	}
	wantNear(t, "the maximum after a step without", mean(stateOf(t, o)["w.max_exp_avg_sq"]), 8, 0)
}

// The norm is summed 16M elements at a time.
func TestNormOfALargeModel(t *testing.T) {
	if testing.Short() {
		t.Skip("a large model is slow on an emulator")
	}
	const n = 17 << 20
	p := &adam.Param[half.BFloat16]{Value: make([]half.BFloat16, n), Grad: make([]half.BFloat16, n)}
	for i, g := range map[int]float32{0: 1, 15 << 20: 2, 16 << 20: 4, n - 1: 10} {
		p.Grad[i] = half.ToBFloat16(g)
	}
	o := newOptimizer(t, adam.Options{SkipNonFinite: true, NoMaster: true, Moments: adam.BFloat16}, withLR(0.1), p)
	wantNear(t, "the norm", mustStep(t, o).GradNorm, 11, 0)
}

func TestNormForgetsTheStepBefore(t *testing.T) {
	a, b := uniform[float32]("", 1<<14+64, 1, 1), uniform[float32]("", 1<<14, 1, 1)
	o := newOptimizer(t, adam.Options{SkipNonFinite: true}, withLR(0.1), a, b)
	mustStep(t, o)
	a.Grad = nil
	wantNear(t, "the norm", mustStep(t, o).GradNorm, 128, 0)
}
