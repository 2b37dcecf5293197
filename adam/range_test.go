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

// These tests go to the ends of the floating-point range.

// trueSteps returns how far each of the gradients moves a weight, by the formula
// in float64 with nothing flushed, and without weight decay.
func trueSteps(cfg adam.Config, grads ...float64) (steps []float64) {
	var m, v, divisor float64
	for i, g := range grads {
		m, v = cfg.Beta1*m+(1-cfg.Beta1)*g, cfg.Beta2*v+(1-cfg.Beta2)*g*g
		if !cfg.AMSGrad || v > divisor {
			divisor = v
		}
		bias1, bias2 := 1-math.Pow(cfg.Beta1, float64(i+1)), 1-math.Pow(cfg.Beta2, float64(i+1))
		if cfg.NoBiasCorrection {
			bias1, bias2 = 1, 1
		}
		steps = append(steps, cfg.LR*m/bias1/(math.Sqrt(divisor/bias2)+cfg.Eps))
	}
	return steps
}

func TestLostSecondMomentDoesNotInflateTheStep(t *testing.T) {
	cfg := &adam.Config{LR: 1e-3, Beta1: 0.9, Beta2: 1 - 1e-11, Eps: 1e-16}
	wantNear(t, "float32", firstStep[float32](t, 0, 1e-14, cfg), 0, 0)
	wantNear(t, "float64", firstStep[float64](t, 0, 1e-14, cfg), -1e-3/1.01, 1e-12)
}

func TestTinyGradientBesideATinyEps(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range []struct {
			rule       adam.Rule
			grad, want float64
		}{
			{&adam.Config{LR: 1, Beta1: 0.9, Beta2: 0.999, Eps: 1e-15}, 5e-18, -0.004975},
			{&adam.Config{LR: 1, Beta1: 0.9, Beta2: 0.999, Eps: 1e-15}, -1e-18, 0.000999},
			{&adam.Config{LR: 1, Beta1: 0.9, Beta2: 1 - 1e-11, Eps: 1e-16}, 1e-19, -0.000999},
			{&adam.Adagrad{LR: 1, Eps: 1e-16}, 1e-19, -0.000999},
			{&adam.Adagrad{LR: 1, Eps: 1e-10}, -1e-29, 1e-19},
			{&adam.Adagrad{LR: 1, Eps: 1e-10}, 0x1p-101, 0},
		} {
			for _, moments := range []adam.Precision{adam.Full, adam.BFloat16} {
				p := uniform[float32]("w", 19, 0, c.grad)
				mustStep(t, withRule(t, adam.Options{Target: target, Moments: moments}, c.rule, p))
				wantNear(t, fmt.Sprintf("the step of %+v, moments %v, on %v", c.rule, moments, c.grad), average(p.Value), c.want, math.Abs(c.want)/100)
			}
		}
	})
}

func TestTinyGradientsTakeTheSmallerError(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, beta2 := range []float64{0, 0.999, 1 - 1e-6, 1 - 1e-7, 1 - 1e-11, 1 - 0x1p-53} {
			for _, eps := range []float64{1e-16, 1e-15, 1e-12, 1e-8} {
				for i, scale := range []float64{1, 65536, 0x1p-20, 0x1p50, 1} {
					cfg := adam.Config{LR: 1, Beta1: 0.9, Beta2: beta2, Eps: eps, AMSGrad: i%2 == 1, NoBiasCorrection: i == 4}
					wantTheSmallerError(t, target, cfg, scale)
					cfg.WeightDecay = 0.1 // adds nothing to a weight of 0, but takes another path
					wantTheSmallerError(t, target, cfg, scale)
				}
			}
		}
	})
}

// wantTheSmallerError tries gradients around Eps, and around the one whose share of the second moment
// is just normal. Below that one, a step may be as wrong as the better of no step and one with no second moment.
func wantTheSmallerError(t *testing.T, target simd.Target, cfg adam.Config, scale float64) {
	edge := 0x1p-63 / math.Sqrt(1-cfg.Beta2)
	var grads []float64
	for _, size := range []float64{1e-3, 0.1, 0.5, 0.999, 1, 1 + 5e-8, 1 + 1e-7, 1.02, 1.5, 2, 3, 1000} {
		grads = append(grads, size*edge, -size*cfg.Eps)
	}
	p := uniform[float32]("", len(grads), 0, 0)
	o := newOptimizer(t, adam.Options{Target: target}, &cfg, p)
	for step, share := range []float64{1, 0, 0} {
		for i, g := range grads {
			p.Value[i], p.Grad[i] = 0, float32(share*g*scale)
		}
		_, err := o.StepScaled(scale)
		must(t, err)
		for i, g := range grads {
			got, want := -float64(p.Value[i]), trueSteps(cfg, g, 0, 0)[step]
			tolerance := math.Abs(want) * 1e-5
			if math.Abs(g) < 1.01*edge {
				// The square of so small a gradient is nothing beside Eps.
				kept := trueSteps(cfg, g*1e-100, 0, 0)[step] * 1e100
				// The choice is made when the gradient comes, so the first step's errors decide it.
				if math.Abs(g) < cfg.Eps || cfg.NoBiasCorrection {
					tolerance += math.Abs(kept - want)
				} else {
					tolerance += math.Abs(want)
				}
			} else if cfg.Beta2*cfg.Beta2*g*g < edge*edge { // the second moment decays to zero
				tolerance += math.Abs(want*g) / cfg.Eps * float64(min(step, 1))
			}
			if !(math.Abs(got-want) <= tolerance) {
				t.Fatalf("%+v, scale %v: step %d after a gradient of %v is %v, want %v", cfg, scale, step+1, g, got, want)
			}
		}
	}
}

func TestHugeGradientsWithATinyMaxNorm(t *testing.T) {
	p := uniform[float32]("", 10_000, 0, 1e38)
	mustStep(t, newOptimizer(t, adam.Options{MaxNorm: 1e-6}, withLR(1e-3), p))
	wantNear(t, "the least value", float64(slices.Min(p.Value)), -0.0005, 1e-9)
	wantNear(t, "the greatest value", float64(slices.Max(p.Value)), -0.0005, 1e-9)
}

func TestAnyScaleAndClipFactor(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range []struct{ grad, scale, maxNorm float64 }{
			{0x1p127, 1, 1e-2}, {0x1p127, 1, 1e-6}, {0x1p127, 1, 1e-15}, {0x1p127, 65536, 1e-9}, {0x1p127, 0x1p-126, 1e-6},
			{0x1p127, 3e38, 0}, {0x1p100, 3e38, 1e-12}, {0x1p70, 1e21, 0}, {0x1p-120, 0x1p-126, 1},
		} {
			wantScaledStep[float32](t, target, c.grad, c.scale, c.maxNorm)
			wantScaledStep[float64](t, target, c.grad, c.scale, c.maxNorm)
			wantScaledStep[half.BFloat16](t, target, c.grad, c.scale, c.maxNorm)
		}
		wantScaledStep[half.Float16](t, target, 0x1p15, 0x1p-126, 1e-6)
		wantScaledStep[float64](t, target, 1e300, 1, 1e-15)
		wantScaledStep[float64](t, target, 1e307, 1, 1e-100)
		wantScaledStep[float64](t, target, 1e308, 65536, 1e-6) // only the unscaled norm is finite
	})
}

func wantScaledStep[T adam.Element](t *testing.T, target simd.Target, grad, scale, maxNorm float64) {
	const n = 19
	clipped := grad / scale
	if maxNorm > 0 {
		clipped = min(clipped, maxNorm*(clipped/(clipped*math.Sqrt(n)+1e-6)))
	}
	// With decay and Maximize, a weight of 1 sees decay - clipped, and one of 0 sees -clipped.
	for _, c := range []struct{ value, decay, sign float64 }{{0, 0, 1}, {0, 0, -1}, {1, 3 * clipped, -1}} {
		cfg := adam.Config{LR: 0.5, Beta1: 0.9, Beta2: 0.999, Eps: 1e-8, WeightDecay: c.decay, Maximize: c.sign < 0, AMSGrad: c.sign < 0}
		o := newOptimizer(t, adam.Options{Target: target, MaxNorm: maxNorm}, &cfg, uniform[T]("w", n, c.value, grad))
		_, err := o.StepScaled(scale)
		must(t, err)
		state, g := stateOf(t, o), c.sign*clipped+c.decay
		weights, want := state["w"], c.value-trueSteps(cfg, g)[0]
		if master := state["w.master"]; master != nil {
			weights = master
		}
		what := fmt.Sprintf("%T %v over %v, clipped to %v, with %+v: ", *new(T), grad, scale, maxNorm, c)
		wantNear(t, what+"the first moment", mean(state["w.exp_avg"]), g/10, math.Abs(g)*1e-7)
		wantNear(t, what+"the weight", mean(weights), want, math.Abs(want)*1e-6)
	}
}

func TestFloat32RoundsATinyDecayAway(t *testing.T) {
	cfg := adam.DefaultAdamWConfig()
	cfg.LR = 2e-6
	wantNear(t, "float32", firstStep[float32](t, 1, 0, &cfg), 1, 0)
	wantNear(t, "float64", firstStep[float64](t, 1, 0, &cfg), 1-2e-8, 1e-15)
}

// A scaled gradient counts as zero where its share of the first moment is subnormal,
// here below 2^-125. That shows only in a sum that would otherwise be a tie.
func TestFloorOfAScaledGradient(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		// Half of the L2 term is half a unit in the last place of a moment of 2^-80.
		const scale, weight, moment = 0x1p40, 0x1p-103, 0x1p-80
		for grad, want := range map[float64]float64{0x1p-125: moment + 0x1p-103, 0x1p-126: moment} {
			p, cfg := uniform[float32]("w", 19, 0, 4*moment*scale), adam.Config{Beta1: 0.5, Eps: 1, WeightDecay: 1}
			o := newOptimizer(t, adam.Options{Target: target}, &cfg, p)
			_, err := o.StepScaled(scale)
			must(t, err)
			*p = *uniform[float32]("w", 19, weight, grad*scale)
			_, err = o.StepScaled(scale)
			must(t, err)
			wantNear(t, "the first moment", mean(stateOf(t, o)["w.exp_avg"]), want, 0)
		}
	})
}

func TestFloat64Floors(t *testing.T) {
	cfg := adam.Config{Beta1: 0.5, Beta2: 0.5, Eps: 1}
	s := adam.State[float64]{Step: 1, M: []float64{0x1p-959, 0x1p-960}, V: []float64{0x1p-1021, 0x1p-1022}}
	must(t, adam.Step(make([]float64, 2), make([]float64, 2), &s, cfg))
	if !slices.Equal(s.M, []float64{0x1p-960, 0}) || !slices.Equal(s.V, []float64{0x1p-1022, 0}) {
		t.Errorf("the moments are %x and %x", s.M, s.V)
	}
}
