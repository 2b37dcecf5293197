package adam_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

func TestStateMovesToAnotherOptimizer(t *testing.T) {
	for _, r := range rules {
		for _, moments := range precisions {
			p, q := uniform[float32]("w", 50, 1, 0.3), uniform[float32]("w", 50, 0, 0.3)
			o, other := withRule(t, adam.Options{Moments: moments}, r.make(), p), withRule(t, adam.Options{Moments: moments}, r.make(), q)
			fresh := digest(t, other)
			mustStep(t, o)
			state, err := adam.StateOf[float32](o, p)
			must(t, err)
			if has := fmt.Sprint(state.Step, len(state.M), len(state.V), len(state.VMax)); has != map[string]string{"adam": "1 50 50 0", "lion": "1 50 0 0", "adagrad": "1 0 50 0", "sgd": "1 50 0 0"}[r.name] {
				t.Errorf("%s: the count and the lengths are %s", r.name, has)
			}
			must(t, adam.SetState(other, q, state))
			copy(q.Value, p.Value)
			clear(state.M) // both have made copies
			clear(state.V)
			mustStep(t, o)
			if mustStep(t, other); digest(t, other) != digest(t, o) {
				t.Errorf("%s, precision %d: the runs differ", r.name, moments)
			}
			clear(q.Value)
			if must(t, adam.SetState(other, q, adam.State[float32]{})); digest(t, other) != fresh {
				t.Errorf("%s: the zero State has left something", r.name)
			}
		}
	}
}

func TestSetStateLeavesTheMasterAlone(t *testing.T) {
	p := uniform[half.BFloat16]("w", 2, 1, 1)
	o := newOptimizer(t, adam.Options{}, withLR(1e-4), p)
	mustStep(t, o)
	for _, state := range []adam.State[float32]{{}, {V: []float32{1, 2}}} {
		must(t, adam.SetState(o, p, state))
		got, h := readTensors(t, save(t, o))
		wantNear(t, "the master", got["w.master"][0], 1-1e-4, 1e-7)
		if h.Meta["simdop.version"] != "2" || state.V != nil && fmt.Sprint(got["w.exp_avg"], got["w.exp_avg_sq"], got["w.step"]) != "[0 0] [1 2] [0]" {
			t.Errorf("the file is of version %s, with %v", h.Meta["simdop.version"], got)
		}
	}
}

func TestSetStateRefuses(t *testing.T) {
	p, buffer, two := uniform[float32]("w", 2, 1, 1), &adam.Buffer[int64]{Value: []int64{1}}, []float32{1, 1}
	o := newOptimizer(t, adam.Options{Moments: adam.BFloat16}, withLR(0.1), p, buffer)
	mustStep(t, o)
	before := digest(t, o)
	for words, state := range map[string]adam.State[float32]{
		"Step is -1": {Step: -1}, "below 2^53": {Step: 1 << 53},
		"negative": {M: two, V: []float32{0, -1}}, "cannot hold": {M: []float32{0, math.MaxFloat32}},
	} {
		wantError(t, adam.SetState(o, p, state), adam.ErrConfig, `"w"`, words)
	}
	wantError(t, adam.SetState(o, p, adam.State[float32]{M: two, V: []float32{}}), adam.ErrLength, "V has 0")
	wantError(t, adam.SetState(o, p, adam.State[float64]{}), adam.ErrConfig, "State[float32]")
	wantError(t, adam.SetState(o, buffer, adam.State[float32]{Step: 1}), adam.ErrConfig, "Buffer")
	wantError(t, adam.SetState(o, new(*p), adam.State[float32]{}), adam.ErrName)
	if digest(t, o) != before {
		t.Error("an error has changed something")
	}
}

// layer embeds a parameter.
type layer struct {
	adam.Param[float32]
	Sizes []int // which makes it unfit for a map's key
}

func TestRemove(t *testing.T) {
	kept, gone := uniform[float32]("", 3, 1, 1), &layer{Param: *uniform[float32]("gone", 3, 1, 1)}
	o, alone, cfg := newOptimizer(t, adam.Options{}, withLR(0.1), kept), uniform[float32]("", 3, 1, 1), withLR(0.1)
	reference := newOptimizer(t, adam.Options{}, withLR(0.1), alone)
	must(t, o.Add(cfg, gone))
	mustStep(t, o)
	wantError(t, o.Remove(gone, alone), adam.ErrName)
	must(t, o.Remove(&gone.Param, gone))
	wantError(t, o.Remove(gone), adam.ErrName, "gone")
	cfg.LR, gone.Grad = -1, nil // neither is read any more
	mustStep(t, o)
	mustStep(t, reference)
	if mustStep(t, reference); digest(t, o) != digest(t, reference) {
		t.Errorf("what is left is %v", stateOf(t, o))
	}
	must(t, o.Add(withLR(0.1), gone, uniform[float32]("", 1, 0, 0)))
	if state := stateOf(t, o); len(state["gone"]) != 3 || state["gone.step"] != nil || state["3"] == nil {
		t.Errorf("after adding again there is %v", state)
	}
}

// heap returns the bytes that are alive.
func heap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestRemoveFreesTheState(t *testing.T) {
	for _, count := range []int{2, 40} { // each by itself, and in slabs
		var params []adam.Parameter
		for range count {
			params = append(params, uniform[float32]("", 200_000/count, 1, 1))
		}
		o := newOptimizer(t, adam.Options{}, withLR(0.1), params...)
		mustStep(t, o)
		before := heap()
		must(t, o.Remove(params[:count/2]...))
		if freed := before - heap(); freed < 700_000 {
			t.Errorf("of %d parameters, removing half has freed %d of 800,000 bytes", count, freed)
		}
		if state, err := adam.StateOf[float32](o, params[count-1]); err != nil || slices.Min(state.M) != 0.1 {
			t.Errorf("another's state is lost: %v", err)
		}
	}
}

func TestALayerThatIsNotInTheOptimizerIsFreed(t *testing.T) {
	type layer struct {
		adam.Config
		adam.Param[float32]
	}
	for name, use := range map[string]func(*adam.Optimizer, *layer){
		"removed": func(o *adam.Optimizer, l *layer) {
			must(t, o.AddGroup(l, l))
			mustStep(t, o)
			must(t, o.Remove(l))
		},
		"refused": func(o *adam.Optimizer, l *layer) { wantError(t, o.AddGroup(l, l, nil), adam.ErrConfig, "is nil") },
	} {
		o := new(adam.Optimizer)
		l := &layer{adam.DefaultConfig(), *uniform[float32]("w", 100, 1, 1)}
		pointer := weak.Make(l)
		use(o, l)
		runtime.GC()
		if pointer.Value() != nil {
			t.Errorf("the optimizer keeps a %s layer alive", name)
		}
		runtime.KeepAlive(o)
	}
}

func TestBuffersAreNeverStepped(t *testing.T) {
	mean, flags := &adam.Buffer[float32]{Name: "bn", Value: []float32{1}}, &adam.Buffer[bool]{Name: "bn.step", Value: []bool{true}}
	o := withRule(t, adam.Options{Moments: adam.BFloat16, NoMaster: true}, nil, flags, &adam.Buffer[half.Float16]{})
	must(t, o.Add(&adam.Config{}, mean))
	if mustStep(t, o); mean.Value[0] != 1 || !flags.Value[0] {
		t.Error("a buffer has changed")
	}
	wantError(t, o.Add(nil, &adam.Buffer[int8]{}, uniform[float32]("", 1, 0, 0)), adam.ErrConfig, "nil")
	wantError(t, o.Add(withLR(0.1), &adam.Param[float32]{Value: mean.Value}), adam.ErrOverlap)
}

func TestConvert(t *testing.T) {
	n := map[bool]int{true: 1003, false: 1_500_003}[testing.Short()]
	wide, narrow, back := noise[float64](1, n), make([]half.Float16, n), make([]half.BFloat16, n)
	must(t, adam.Convert(narrow, wide))
	must(t, adam.Convert(back, narrow))
	must(t, adam.Convert(wide, wide))
	for i, x := range wide {
		if want := half.ToFloat16(float32(x)); narrow[i] != want || back[i] != half.ToBFloat16(want.Float32()) {
			t.Fatalf("element %d, %v, becomes %v and %v", i, x, narrow[i], back[i])
		}
	}
	must(t, adam.Convert([]float32(nil), []float64{}))
	wantError(t, adam.Convert(narrow[1:], wide), adam.ErrLength)
	wantError(t, adam.Convert(wide[1:], wide[:n-1]), adam.ErrOverlap)
}

func TestLossScaleUpdate(t *testing.T) {
	s, got := adam.LossScale{Scale: 2, Interval: 2}, ""
	for _, skipped := range []bool{false, true, true, false, false} {
		stalled, err := s.Update(skipped)
		must(t, err)
		got += fmt.Sprintf("%v %v, ", s.Scale, stalled)
	}
	if want := "2 false, 1 false, 1 true, 1 false, 2 false, "; got != want {
		t.Errorf("got %s want %s", got, want)
	}
	_, err := new(adam.LossScale).Update(false)
	wantError(t, err, adam.ErrConfig, "Interval")
}
