package adam_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

func TestSGDsSmallCases(t *testing.T) {
	if adam.DefaultSGD() != (adam.SGD{LR: 1e-3}) {
		t.Errorf("the defaults are %+v", adam.DefaultSGD())
	}
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range []struct {
			sgd   adam.SGD
			grads []float64
			want  string
		}{
			{adam.SGD{LR: 0.1}, []float64{1, 1}, "[0.9 0.8]"},
			{adam.SGD{LR: 0.1, Momentum: 0.9}, []float64{1, 1}, "[0.9 0.71]"},
			{adam.SGD{LR: 0.1, Momentum: 0.9, Nesterov: true}, []float64{1, 1}, "[0.81 0.539]"},
			{adam.SGD{LR: 0.1, WeightDecay: 0.5, Maximize: true}, []float64{1}, "[1.05]"},
			{adam.SGD{LR: 1, Momentum: 0.9, Dampening: 0.5}, []float64{1, 1, 1}, "[0 -1.4 -3.16]"},
			{adam.SGD{LR: 1, Momentum: 0.5, Dampening: 1}, []float64{1, 7, math.Inf(1)}, "[0 -0.5 NaN]"},
			{adam.SGD{LR: 0.1, Dampening: 0.5}, []float64{1, 1}, "[0.9 0.8]"},
			{adam.SGD{LR: 0.1}, []float64{math.Inf(1), 1}, "[-Inf -Inf]"},
			{adam.SGD{LR: 0.1, Momentum: 0.9}, []float64{math.NaN()}, "[NaN]"},
		} {
			got := fmt.Sprintf("%.6g", weightsAfter(t, target, &c.sgd, c.grads...))
			if got != c.want {
				t.Errorf("%+v: the gradients %v give %s, want %s", c.sgd, c.grads, got, c.want)
			}
		}
	})
}

func TestSGDCountsTinyNumbersAsZero(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		decaying, still := uniform[float32]("decaying", 35, 0, 0x1p-99), uniform[float32]("still", 35, 0, 0x1p-101)
		o := withRule(t, adam.Options{Target: target, ZeroGrad: true}, &adam.SGD{LR: 1, Momentum: 0.5}, decaying)
		must(t, o.AddGroup(&adam.SGD{LR: 1}, still))
		for _, want := range []float64{0x1p-99, 0x1p-100, 0} {
			mustStep(t, o)
			wantNear(t, "the moment", mean(stateOf(t, o)["decaying.momentum_buffer"]), want, 0)
		}
		wantNear(t, "a weight whose gradient is below the floor", average(still.Value), 0, 0)
	})
}

func TestNesterovNeedsMomentum(t *testing.T) {
	sgd := adam.SGD{LR: 0.1, Momentum: 0.9, Nesterov: true}
	o := withRule(t, adam.Options{}, &sgd, uniform[float32]("w", 1, 1, 1))
	for momentum, words := range map[float64]string{0: "with Nesterov, Momentum must be above 0", 1: "Momentum is 1"} {
		sgd.Momentum = momentum
		_, err := o.Step()
		wantError(t, err, adam.ErrConfig, `"w"`, words)
		wantError(t, o.AddGroup(&sgd), adam.ErrConfig, words)
	}
}

// After each step the run is saved, and a new optimizer loads it.
func TestSGDsMomentIsKeptWhileMomentumIsZero(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		sgd, opts := adam.SGD{LR: 0.1}, adam.Options{Target: target}
		p := uniform[float32]("w", 35, 1, 1)
		table := &adam.Table[float32]{Name: "table", Width: 1, Value: []float32{1}, Rows: []int{0}, Grad: []float32{1}}
		o := withRule(t, opts, &sgd, p, table)
		for i, c := range []struct {
			momentum, weight float64
			moments          int
		}{{0, 0.9, 0}, {0.9, 0.8, 35}, {0.9, 0.61, 35}, {0, 0.51, 35}, {0.9, 0.239, 35}} {
			sgd.Momentum = c.momentum
			mustStep(t, o)
			wantNear(t, "the weight", average(p.Value), c.weight, 1e-6)
			wantNear(t, "the table's weight", average(table.Value), c.weight, 1e-6)
			state, err := adam.StateOf[float32](o, p)
			must(t, err)
			saved := stateOf(t, o)["w.momentum_buffer"]
			if state.Step != int64(i+1) || len(state.M) != c.moments || len(saved) != c.moments {
				t.Errorf("step %d leaves the count %d, %d moments, and %d in a file", i+1, state.Step, len(state.M), len(saved))
			}
			resumed := withRule(t, opts, &sgd, uniform[float32]("w", 35, 0, 0), &adam.Table[float32]{Name: "table", Width: 1, Value: []float32{0}})
			_, err = resumed.LoadFile(save(t, o))
			must(t, err)
			if digest(t, resumed) != digest(t, o) {
				t.Errorf("after step %d, the loaded run differs", i+1)
			}
		}
	})
}

func TestSGDWithMomentumNeedsAMomentInItsCheckpoint(t *testing.T) {
	plain := withRule(t, adam.Options{}, &adam.SGD{LR: 0.1}, uniform[float32]("w", 3, 1, 1))
	mustStep(t, plain)
	o := withRule(t, adam.Options{}, &adam.SGD{LR: 0.1, Momentum: 0.5}, uniform[float32]("w", 3, 1, 1))
	_, err := o.LoadFile(save(t, plain))
	wantError(t, err, adam.ErrCheckpoint, `"w.momentum_buffer" is missing`, "set Momentum")
}
