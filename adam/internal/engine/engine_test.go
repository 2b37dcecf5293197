package engine

import (
	"errors"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// withLion returns an optimizer of one parameter, whose state is the caller's unless that is nil.
func withLion(t *testing.T, value, grad *[]float32, state *store.CallerState) *Optimizer {
	settings := &struct{ LR, Beta1, Beta2, WeightDecay float64 }{0.1, 0.9, 0.99, 0.01}
	o := new(Optimizer).Ready()
	if err := o.Add(Settings{rule.Lion, settings}, []store.Param{{Value: store.SliceAt(value), Grad: store.SliceAt(grad), State: state}}); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestCallersStateIsSteppedInPlace(t *testing.T) {
	ours, theirs, grad := []float32{1, 2, 3}, []float32{1, 2, 3}, []float32{1, -1, 0.5}
	moment := make([]float32, 3)
	var state store.CallerState
	state.Arrays[rule.FirstMoment] = *store.SliceAt(&moment)
	plain, borrowing := withLion(t, &ours, &grad, nil), withLion(t, &theirs, &grad, &state)
	for range 3 {
		moment = slices.Clone(moment) // it may move between steps
		state.Arrays[rule.FirstMoment] = *store.SliceAt(&moment)
		for _, o := range []*Optimizer{plain, borrowing} {
			if _, err := o.Step(1, nil); err != nil {
				t.Fatal(err)
			}
		}
	}
	want, err := StateOf[float32](plain, store.Param{Value: store.SliceAt(&ours)})
	if err != nil || !slices.Equal(theirs, ours) || !slices.Equal(moment, want.M) || state.Steps != 3 {
		t.Errorf("got %v, %v and %d steps, want %v, %v and 3; %v", theirs, moment, state.Steps, ours, want.M, err)
	}

	for _, c := range []struct {
		moment []float32
		want   error
	}{{nil, fault.ErrLength}, {moment[:2], fault.ErrLength}, {theirs, fault.ErrOverlap}, {grad, fault.ErrOverlap}} {
		state.Arrays[rule.FirstMoment] = *store.SliceAt(&c.moment)
		if _, err := borrowing.Step(1, nil); !errors.Is(err, c.want) || state.Steps != 3 {
			t.Errorf("got %v after %d steps, want %v", err, state.Steps, c.want)
		}
	}
	state.Arrays[rule.FirstMoment] = *store.SliceAt(&moment)
	state.Formats[rule.FirstMoment] = format.BFloat16
	if _, err := borrowing.Step(1, nil); !errors.Is(err, fault.ErrConfig) {
		t.Errorf("a moment of another format gives %v", err)
	}
}
