package adam_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

func dampened() *adam.SGD { return &adam.SGD{LR: 1, Momentum: 0.5, Dampening: 0.75} }

func TestBadDampeningIsRefused(t *testing.T) {
	o := withRule(t, adam.Options{}, dampened())
	wantError(t, o.AddGroup(&adam.SGD{Dampening: math.Nextafter(1, 2)}), adam.ErrConfig, "Dampening is 1.0", "at most 1")
	wantError(t, o.AddGroup(&adam.SGD{Momentum: 0.9, Dampening: 0.1, Nesterov: true}), adam.ErrConfig, "with Nesterov, Dampening must be 0")
}

// Before each step, with that step's Momentum already set, the state moves to an optimizer that has a moment of its own.
func TestLateMomentumStartsWithNoDampening(t *testing.T) {
	for name, handOver := range handovers {
		for _, moments := range precisions {
			opts, sgd := adam.Options{Moments: moments}, dampened()
			p := uniform[float32]("w", 35, 0, 1)
			o := withRule(t, opts, sgd, p)
			for i, step := range []struct{ momentum, want float64 }{{0, -1}, {0.5, -2}, {0.5, -2.75}, {0, -3.75}, {0.5, -4.375}} {
				sgd.Momentum = 0.5
				next := withRule(t, opts, sgd, p)
				must(t, adam.SetState(next, p, adam.State[float32]{Step: 9, M: uniform[float32]("", 35, 9, 0).Value}))
				sgd.Momentum = step.momentum
				handOver(t, o, next, p)
				if digest(t, next) != digest(t, o) {
					t.Errorf("before step %d, %s changes the state", i+1, name)
				}
				o = next
				mustStep(t, o)
				wantNear(t, fmt.Sprintf("the weight after %s and step %d", name, i+1), average(p.Value), step.want, 0)
			}
		}
	}
}

// All have the same count, and so would share their coefficients.
func TestOnlyTheNeighbourThatLacksAMomentIsNotDampened(t *testing.T) {
	made, lacking, zeros := uniform[float32]("made", 1, 0, 1), uniform[float32]("lacking", 1, 0, 1), uniform[float32]("zeros", 1, 0, 1)
	table := &adam.Table[float32]{Name: "table", Width: 1, Value: []float32{0, 0}, Rows: []int{0}, Grad: []float32{1}}
	o := withRule(t, adam.Options{}, dampened(), made, lacking, zeros, table)
	must(t, adam.SetState(o, made, adam.State[float32]{Step: 3, M: []float32{1}}))
	must(t, adam.SetState(o, lacking, adam.State[float32]{Step: 3}))
	must(t, adam.SetState(o, zeros, adam.State[float32]{Step: 3, M: []float32{0}}))
	must(t, adam.SetState(o, table, adam.State[float32]{Step: 3}))
	for _, want := range []string{"[-0.75] [-1] [-0.25] [-1 0]", "[-1.375] [-1.75] [-0.625] [-1 -0.25]"} {
		mustStep(t, o)
		if got := fmt.Sprint(made.Value, lacking.Value, zeros.Value, table.Value); got != want {
			t.Errorf("the weights are %s, want %s", got, want)
		}
		table.Rows[0] = 1
	}
}

// The scale and the dampening are one factor, which here would be too small for float32.
func TestDampeningKeepsItsPrecisionBesideAHugeScale(t *testing.T) {
	const scale, share = 3e37, 0x1p-30
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		p := uniform[float32]("w", 35, 0, scale)
		o := withRule(t, adam.Options{Target: target}, &adam.SGD{LR: 1, Momentum: 0.5, Dampening: 1 - share}, p)
		must(t, adam.SetState(o, p, adam.State[float32]{M: make([]float32, 35)}))
		_, err := o.StepScaled(scale)
		must(t, err)
		wantNear(t, "the weight", average(p.Value), -share, share*1e-6)
	})
}
