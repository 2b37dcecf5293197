//go:build cgo

package main

import (
	"math"
	"runtime"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

func TestTheHeaderHasGosConstants(t *testing.T) {
	got := [...]int{headerGrad, headerValue, headerRoles, headerHyperparameters}
	if want := [...]int{int(rule.Grad), int(rule.Value), int(kernel.Roles), len(rule.Hyper{}.Values)}; got != want {
		t.Errorf("entry.h has %v, want %v", got, want)
	}
}

// set writes a Go number to a field of a C type, which a test cannot name.
func set[T ~uint8 | ~float64](field *T, value float64) { *field = T(value) }

const length = 64

// A tensor is a parameter with its state, as a caller holds them.
type tensor struct {
	arrays [kernel.Roles][length]uint64 // room for any format
	count  float32
}

func (x *tensor) weight() float64 {
	return format.Float32.Load(unsafe.Pointer(&x.arrays[kernel.Master]), length-1)
}

// A caller has two parameters whose values are 0 and whose gradients are 3, and steps them with Adam at a rate of 0.25.
// All but their master copies is bfloat16, so that every option bears on the result.
type caller struct {
	request
	groups  [2]requestGroup
	params  [2]requestParam
	tensors [2]tensor
}

func newCaller(t *testing.T) *caller {
	c := new(caller)
	c.options = requestOptions{moments: 1, threads: 1, has_master: true}
	c.scale = 1
	c.request.groups, c.group_count = &c.groups[0], 2
	c.request.params, c.param_count = &c.params[0], 2
	for i := range c.params {
		for k, value := range []float64{0.25, 0.9, 0.99, 1e-8} {
			set(&c.groups[i].values[k], value)
		}
		x, p := &c.tensors[i], &c.params[i]
		*p = requestParam{has_grad: true, length: length, count: unsafe.Pointer(&x.count)}
		for role := range kernel.Roles {
			p.arrays[role] = unsafe.Pointer(&x.arrays[role])
			set(&p.formats[role], float64(format.BFloat16))
		}
		set(&p.formats[kernel.Master], float64(format.Float32))
		for k := range length {
			format.BFloat16.Store(p.arrays[rule.Grad], k, 3)
		}
	}
	c.open(t)
	return c
}

func (c *caller) open(t *testing.T) {
	handle := simdop_open()
	*(*uintptr)(unsafe.Pointer(&c.session)) = handle
	t.Cleanup(func() { simdop_close(handle) })
}

func text[T ~int8 | ~uint8](chars []T) (s string) {
	for i := 0; chars[i] != 0; i++ {
		s += string(rune(chars[i]))
	}
	return s
}

// step returns the zero stepFault if it succeeds.
func (c *caller) step() stepFault {
	simdop_step(&c.request)
	f := &c.fault
	if f.kind[0] == 0 {
		return stepFault{}
	}
	return stepFault{text(f.kind[:]), int(f.index), int(f.other_index), text(f.field[:]), text(f.other_field[:])}
}

func isNear(a, b float64) bool { return math.Abs(a-b) < 0.01 }

func TestAStepWorksInTheCallersMemory(t *testing.T) {
	c := newCaller(t)
	c.options.max_norm = 100
	c.scale = 2
	c.params[1] = requestParam{}
	x := &c.tensors[0]
	if f := c.step(); f.kind != "" || !isNear(x.weight(), -0.25) || x.count != 1 || c.grad_norm != 12 || bool(c.skipped) {
		t.Fatalf("got the weight %v, %v steps and the norm %v, want -0.25, 1 and 12; %+v", x.weight(), x.count, c.grad_norm, f)
	}

	const bfloat16NaNs = 0x7fc0_7fc0_7fc0_7fc0
	x.arrays[rule.Grad][0] = bfloat16NaNs
	before := *x
	c.step()
	if !bool(c.skipped) || *x != before {
		t.Error("a gradient of NaN must skip the step, and change nothing")
	}
	x.arrays[rule.Grad][0] = 0
	c.step()
	if bool(c.skipped) || x.count != 2 {
		t.Error("the step after a skipped one must count")
	}
}

func TestAChangeBetweenStepsCountsAsInANewSession(t *testing.T) {
	type result struct {
		tensors [2]tensor
		fault   stepFault
	}
	secondStep := func(change func(*caller), inNewSession bool) result {
		c := newCaller(t)
		c.groups[1].values[0] = 1
		c.step()
		change(c)
		if inNewSession {
			c.open(t)
		}
		fault := c.step()
		return result{c.tensors, fault}
	}
	unchanged := secondStep(func(*caller) {}, false)
	for what, change := range map[string]func(*caller){
		"the rule":       func(c *caller) { c.options.rule = 1 },
		"max_norm":       func(c *caller) { c.options.max_norm = 1 },
		"moments":        func(c *caller) { c.options.moments = 0 },
		"has_master":     func(c *caller) { c.options.has_master = false },
		"the seed":       func(c *caller) { c.options.seed = 1 },
		"the threads":    func(c *caller) { c.options.threads = -1 },
		"the rate":       func(c *caller) { c.groups[0].values[0] = 1 },
		"a group":        func(c *caller) { c.params[1].group = 1 },
		"the order":      func(c *caller) { c.params[0], c.params[1] = c.params[1], c.params[0] },
		"a length":       func(c *caller) { c.params[0].length = length / 2 },
		"a count":        func(c *caller) { c.tensors[0].count = 9 },
		"a format":       func(c *caller) { c.params[0].formats[rule.Grad] = 0 },
		"an address":     func(c *caller) { c.params[0].arrays[rule.Grad] = unsafe.Pointer(new([length]uint64)) },
		"a gradient":     func(c *caller) { c.params[0] = requestParam{} },
		"a tie":          func(c *caller) { c.params[1].arrays[rule.Value] = c.params[0].arrays[rule.Value] },
		"the parameters": func(c *caller) { c.param_count = 1 },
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

func TestAParameterThatIsListedTwiceStepsInTurn(t *testing.T) {
	c := newCaller(t)
	c.options.max_norm = 100
	c.params[1] = c.params[0]
	x := &c.tensors[0]
	if f := c.step(); f.kind != "" || x.count != 2 || !isNear(x.weight(), -0.5) || !isNear(float64(c.grad_norm), 24*math.Sqrt2) {
		t.Errorf("got %v steps, the weight %v and the norm %v, want 2, -0.5 and 33.9; %+v", x.count, x.weight(), c.grad_norm, f)
	}
}

func TestFaultsHaveAKindAnIndexAndAFieldAndChangeNothing(t *testing.T) {
	for want, damage := range map[stepFault]func(*caller){
		{"range", 1, 1, "lr", ""}:            func(c *caller) { c.groups[1].values[0] = -1e-11 },
		{"range", 0, 0, "betas[1]", ""}:      func(c *caller) { c.groups[0].values[2] = 1 },
		{"packed", 1, 1, "amsgrad", ""}:      func(c *caller) { c.options.moments, c.groups[1].values[6] = 2, 1 },
		{"count", 1, 0, "step", ""}:          func(c *caller) { c.tensors[1].count = 0.5 },
		{"scale", 0, 0, "", ""}:              func(c *caller) { c.scale = 0 },
		{"overlap", 1, 0, "grad", "exp_avg"}: func(c *caller) { c.params[1].arrays[rule.Grad] = c.params[0].arrays[rule.FirstMoment] },
		{"conflict", 0, 0, "nesterov", "dampening"}: func(c *caller) {
			c.options.rule = 3
			c.groups[0] = requestGroup{}
			c.groups[0].values[rule.SGD.Index("Nesterov")] = 1
			c.groups[0].values[rule.SGD.Index("Momentum")] = 0.5
			c.groups[0].values[rule.SGD.Index("Dampening")] = 0.5
		},
	} {
		c := newCaller(t)
		damage(c)
		before := c.tensors
		if got := c.step(); got != want || c.tensors != before {
			t.Errorf("got %+v, want %+v and no change", got, want)
		}
	}
}

func TestARateJustBelowZeroIsZero(t *testing.T) {
	c := newCaller(t)
	c.groups[0].values[0] = -1.85e-20
	if f := c.step(); f.kind != "" || c.tensors[0].weight() != 0 || c.tensors[0].count != 1 {
		t.Errorf("got the weight %v after %v steps, want 0 after 1; %+v", c.tensors[0].weight(), c.tensors[0].count, f)
	}
}

func TestGoMayRunOnEachOfTheCallersThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c := newCaller(t)
	c.options.threads = 3
	c.step()
	if got := runtime.GOMAXPROCS(0); got != 3 {
		t.Errorf("GOMAXPROCS is %d, want 3", got)
	}
}
