package adam_test

import (
	"math"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// handovers are the ways for a parameter's state to reach another optimizer.
var handovers = map[string]func(t *testing.T, from, to *adam.Optimizer, p adam.Parameter){
	"a checkpoint": func(t *testing.T, from, to *adam.Optimizer, _ adam.Parameter) {
		must(t, loadBytes(to, savedBytes(t, from)))
	},
	"SetState": func(t *testing.T, from, to *adam.Optimizer, p adam.Parameter) {
		state, err := adam.StateOf[float32](from, p)
		must(t, err)
		must(t, adam.SetState(to, p, state))
	},
}

func TestMomentumThatIsTurnedOffAndOnGivesPyTorchsResult(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for name, handOver := range handovers {
			for _, moments := range precisions {
				p, sgd, opts := uniform[float32]("w", 35, 0, 1), &adam.SGD{LR: 1, Momentum: 0.9}, adam.Options{Target: target, Moments: moments}
				o, resumed := withRule(t, opts, sgd, p), withRule(t, opts, sgd, p)
				mustStep(t, o)
				sgd.Momentum = 0
				mustStep(t, o)
				handOver(t, o, resumed, p)
				sgd.Momentum = 0.9
				mustStep(t, resumed)
				wantNear(t, "the weight after "+name, average(p.Value), -3.9, 0.01) // bfloat16 rounds 1.9
			}
		}
	})
}

// With a Beta2 of 0, the second moment is the last gradient's square. The gradient 4 sets the
// maximum, and a step without AMSGrad neither uses it nor raises it.
func TestAMSGradThatIsTurnedOffAndOnKeepsItsMaximum(t *testing.T) {
	const want = -4.0/4 - 8.0/8 - 1.0/4
	steps := []struct {
		amsgrad bool
		grad    float32
	}{{true, 4}, {false, 8}, {true, 1}}
	cfg := &adam.Config{LR: 1, Eps: 1e-16}
	for name, handOver := range handovers {
		p := uniform[float32]("w", 1, 0, 0)
		o := newOptimizer(t, adam.Options{}, cfg, p)
		for _, step := range steps {
			cfg.AMSGrad = step.amsgrad
			p.Grad[0] = step.grad
			mustStep(t, o)
			next := newOptimizer(t, adam.Options{}, cfg, p)
			handOver(t, o, next, p)
			o = next
		}
		wantNear(t, "the weight after "+name, float64(p.Value[0]), want, 1e-6)
	}

	value := []float32{0}
	var state adam.State[float32]
	for _, step := range steps {
		cfg.AMSGrad = step.amsgrad
		must(t, adam.Step(value, []float32{step.grad}, &state, *cfg))
	}
	if math.Abs(float64(value[0])-want) > 1e-6 {
		t.Errorf("Step gives %v, want %v", value[0], want)
	}
}

func TestPackedMomentsHaveNoRoomForAKeptMaximum(t *testing.T) {
	p := uniform[float32]("w", 2, 1, 1)
	full := newOptimizer(t, adam.Options{}, amsgrad(), p)
	mustStep(t, full)
	packed := newOptimizer(t, adam.Options{Moments: adam.Packed}, withLR(0.1), p)
	wantError(t, loadBytes(packed, savedBytes(t, full)), adam.ErrCheckpoint, "no room for AMSGrad")
	wantError(t, adam.SetState(packed, p, adam.State[float32]{VMax: []float32{1, 1}}), adam.ErrConfig, `"w"`, "no VMax")
}
