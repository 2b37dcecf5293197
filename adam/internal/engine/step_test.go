package engine

import (
	"fmt"
	"math"
	"testing"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// Under a constant gradient, each step of Adam moves a weight by the learning rate, but only
// with the coefficients of that weight's own arithmetic and step count, and of this step's settings.
func TestAGroupSharesOnlyTheCoefficientsThatFit(t *testing.T) {
	const f32, f64 = format.Float32, format.Float64
	for _, formats := range [][]format.Format{{f32, f64, f32}, {f64, f32, f64}, {f32, f32, f64}, {f64, f64, f32}} {
		t.Run(fmt.Sprintf("%v", formats), func(t *testing.T) {
			hyper := &rule.Hyper{Rule: rule.Adam, Values: [12]float64{0, 0.9, 0.999, 1e-8}}
			o := new(Optimizer).Ready()
			params := make([]store.Param, len(formats))
			for i, f := range formats {
				value := &store.Slice{Data: store.Address(make([]float64, 1)), Len: 1}
				params[i] = store.Param{Value: value, Grad: new(store.Slice), ValueFormat: f, GradFormat: f}
			}
			if err := o.Add(Settings{rule.Adam, hyper}, params); err != nil {
				t.Fatal(err)
			}
			grads := map[format.Format]*store.Slice{f32: store.SliceAt(&[]float32{1}), f64: store.SliceAt(&[]float64{1})}

			want := make([]float64, len(params))
			for step, stepped := range [][]int{{0, 1, 2}, {0}, {1}, {0}, {0, 1, 2}} {
				lr := float64(step + 1)
				hyper.Values[0] = lr
				for _, p := range params {
					*p.Grad = store.Slice{}
				}
				for _, i := range stepped {
					*params[i].Grad = *grads[formats[i]]
					want[i] -= lr
				}
				if _, err := o.Step(1, nil); err != nil {
					t.Fatal(err)
				}
				for i, p := range params {
					got := p.ValueFormat.Load(p.Value.Data, 0)
					if isClose := math.Abs(got-want[i]) < 1e-4; !isClose {
						t.Fatalf("after step %d, parameter %d is %v, want %v", step+1, i, got, want[i])
					}
				}
			}
		})
	}
}

func TestTheCallerSaysWhichMomentIsNew(t *testing.T) {
	hyper := &rule.Hyper{Rule: rule.SGD}
	for name, value := range map[string]float64{"LR": 1, "Momentum": 0.5, "Dampening": 0.75} {
		hyper.Values[rule.SGD.Index(name)] = value
	}
	weights, moments := make([]float32, 4), make([]float32, 4)
	var params []store.Param
	for i, isNew := range []bool{false, true, true, false} {
		state := &store.CallerState{Steps: 5, HasNewMoment: isNew}
		state.Arrays[rule.FirstMoment] = *store.SliceAt(new(moments[i : i+1]))
		state.Formats[rule.FirstMoment] = format.Float32
		params = append(params, store.Param{
			Value: store.SliceAt(new(weights[i : i+1])), Grad: store.SliceAt(&[]float32{1}),
			ValueFormat: format.Float32, GradFormat: format.Float32, State: state,
		})
	}
	o := new(Optimizer).Ready()
	if err := o.Add(Settings{rule.SGD, hyper}, params); err != nil {
		t.Fatal(err)
	}
	if _, err := o.Step(1, nil); err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(moments, weights), "[0.25 1 1 0.25] [-0.25 -1 -1 -0.25]"; got != want {
		t.Errorf("the moments and weights are %s, want %s", got, want)
	}
}
