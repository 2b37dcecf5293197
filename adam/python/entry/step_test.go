//go:build cgo

package main

import (
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

func nameOf(text string) (n name) {
	copy(n[:], text)
	return n
}

const length = 64

// A tensor is a parameter with its state, as Python holds them.
type tensor struct {
	arrays [kernel.Roles][length]uint64 // room for any format
	steps  float32
}

// newRequest returns Adam's step, at a rate of 0.25, of one parameter whose value is 0 and whose gradient is 3.
// All but its master copy is bfloat16, so that every option bears on the result.
func newRequest(t *testing.T) (*stepRequest, *tensor) {
	x := new(tensor)
	b := &batch{hyper: [12]float64{0.25, 0.9, 0.99, 1e-8}, count: 1, indices: new(int64(7)), lengths: new(int64(length)), steps: new(&x.steps)}
	for role := range kernel.Roles {
		b.columns[role] = column{nameOf("BF16"), new(unsafe.Pointer(&x.arrays[role]))}
	}
	b.columns[kernel.Master].dtype = nameOf("F32")
	for i := range length {
		format.BFloat16.Store(unsafe.Pointer(&x.arrays[rule.Grad]), i, 3)
	}
	r := &stepRequest{options: options{rule: nameOf("adam"), moments: int64(engine.BFloat16), threads: 1}, scale: 1, count: 1, batches: b}
	t.Cleanup(func() { simdop_release(r.handle) })
	return r, x
}

func (x *tensor) value() float64 {
	return format.BFloat16.Load(unsafe.Pointer(&x.arrays[rule.Value]), length-1)
}

func (r *stepRequest) call() { simdop_step(unsafe.Pointer(r)) }

func (o *outcome) text() string { return string(o.message[:slices.Index(o.message[:], 0)]) }

func TestAStepWorksInTheCallersMemory(t *testing.T) {
	r, x := newRequest(t)
	r.options.maxNorm = 100
	r.scale = 2
	r.call()
	if r.outcome.status != succeeded || x.value() != -0.25 || x.steps != 1 || r.gradNorm != 12 || r.skipped != 0 {
		t.Fatalf("got the value %v, %v steps and the norm %v, want -0.25, 1 and 12; %s", x.value(), x.steps, r.gradNorm, r.outcome.text())
	}

	const bfloat16NaNs = 0x7fc0_7fc0_7fc0_7fc0
	x.arrays[rule.Grad][0] = bfloat16NaNs
	before := *x
	r.call()
	if r.skipped != 1 || *x != before {
		t.Error("a gradient of NaN must skip the step, and change nothing")
	}
	x.arrays[rule.Grad][0] = 0
	r.call()
	if r.skipped != 0 || x.steps != 2 {
		t.Error("the step after a skipped one must count")
	}
}

func TestAChangeBetweenStepsCountsAsInANewSession(t *testing.T) {
	type result struct {
		tensor  tensor
		outcome outcome
	}
	secondStep := func(change func(*stepRequest), inNewSession bool) result {
		r, x := newRequest(t)
		r.call()
		change(r)
		if inNewSession {
			simdop_release(r.handle)
			r.handle = 0
		}
		r.call()
		return result{*x, r.outcome}
	}
	unchanged := secondStep(func(*stepRequest) {}, false)
	for what, change := range map[string]func(*stepRequest){
		"the rule":       func(r *stepRequest) { r.options.rule = nameOf("lion") },
		"maxNorm":        func(r *stepRequest) { r.options.maxNorm = 1 },
		"moments":        func(r *stepRequest) { r.options.moments = int64(engine.Full) },
		"noMaster":       func(r *stepRequest) { r.options.noMaster = 1 },
		"the seed":       func(r *stepRequest) { r.options.seed = 1 },
		"the threads":    func(r *stepRequest) { r.options.threads = -1 },
		"the rate":       func(r *stepRequest) { r.batches.hyper[0] = 1 },
		"an index":       func(r *stepRequest) { *r.batches.indices = 8 },
		"a length":       func(r *stepRequest) { *r.batches.lengths = length / 2 },
		"a step count":   func(r *stepRequest) { **r.batches.steps = 9 },
		"a dtype":        func(r *stepRequest) { r.batches.columns[rule.Grad].dtype = nameOf("F32") },
		"an address":     func(r *stepRequest) { *r.batches.columns[rule.Grad].addresses = unsafe.Pointer(new([length]uint64)) },
		"the batch list": func(r *stepRequest) { r.count = 0 },
	} {
		want := secondStep(change, true)
		if want == unchanged {
			t.Errorf("a change of %s has no effect even in a new session", what)
		}
		if secondStep(change, false) != want {
			t.Errorf("a change of %s gives another result than in a new session", what)
		}
	}
}

func TestAnErrorIsReportedAndChangesNothing(t *testing.T) {
	for _, c := range []struct {
		spoil  func(*stepRequest)
		status int64
		want   string
	}{
		{func(r *stepRequest) { r.options.maxNorm = -1 }, refused, "MaxNorm is -1"},
		{func(r *stepRequest) { r.options.seed, r.batches.hyper[0] = 1, -1 }, refused, "LR is -1"}, // while the session is built again
		{func(r *stepRequest) { r.batches.hyper[0] = -1 }, refused, `"7": LR is -1`},
		{func(r *stepRequest) { **r.batches.steps = 0.5 }, refused, `"7": step is 0.5`},
		{func(r *stepRequest) { r.batches.columns[rule.Grad] = r.batches.columns[rule.Value] }, refused, `"7": `},
		{func(r *stepRequest) { *r.batches.steps = nil }, panicked, errPanic.Error()},
	} {
		r, x := newRequest(t)
		r.call()
		c.spoil(r)
		before := *x
		r.call()
		r.call() // which must not find the fault accepted
		if r.outcome.status != c.status || !strings.HasPrefix(r.outcome.text(), c.want) || *x != before {
			t.Errorf("got status %d and %q, want %d and %q with nothing changed", r.outcome.status, r.outcome.text(), c.status, c.want)
		}
	}
}
