//go:build cgo

package main

import (
	"cmp"
	"fmt"
	"runtime/cgo"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
)

// A stepRequest is one step of one optimizer. Every field is eight bytes wide, or a multiple.
type stepRequest struct {
	outcome  outcome
	handle   uintptr // of the optimizer's session; 0 at first, and then set
	options  options
	parallel uintptr // the address of GOMP_parallel, or 0
	scale    float64
	count    int64
	batches  *batch

	// The result.
	gradNorm float64
	skipped  int64
}

// options hold for the whole optimizer.
type options struct {
	rule              name
	maxNorm           float64
	moments, noMaster int64
	seed              uint64
	threads           int64
}

// A name is a short text, padded with zeros.
type name [8]byte

func (n name) String() string { return strings.TrimRight(string(n[:]), "\x00") }

// A batch is the parameters that have a gradient, of one group and of the same types.
type batch struct {
	hyper   [len(rule.Hyper{}.Values)]float64
	count   int64
	indices *int64 // of each among all the optimizer's parameters
	lengths *int64
	steps   **float32
	columns [kernel.Roles]column
}

// A column is the arrays of a batch that have one role.
type column struct {
	dtype     name // as safetensors spells it; empty if there are none
	addresses *unsafe.Pointer
}

// A session is the engine of one Python optimizer. It keeps none of the optimizer's numbers,
// and is built again whenever other parameters have gradients than in the step before.
type session struct {
	sync.Mutex
	handle cgo.Handle

	options options
	groups  []*group // one for each batch
	engine  *engine.Optimizer

	// Of the step that is under way.
	parallel  uintptr
	member    func()
	memberErr atomic.Pointer[error]
}

// A group is what the engine reads of a batch.
type group struct {
	hyper   rule.Hyper
	dtypes  [kernel.Roles]name
	indices []int64
	params  []param
}

type param struct {
	value, grad store.Slice
	state       store.CallerState
}

func sessionOf(handle uintptr) *session { return cgo.Handle(handle).Value().(*session) }

func release(handle uintptr) { cgo.Handle(handle).Delete() }

func (r *stepRequest) step() error {
	if r.handle == 0 {
		s := new(session)
		s.handle = cgo.NewHandle(s)
		r.handle = uintptr(s.handle)
	}
	s := sessionOf(r.handle)
	s.Lock()
	defer s.Unlock()
	batches := unsafe.Slice(r.batches, r.count)
	if s.engine == nil || s.options != r.options || !slices.EqualFunc(s.groups, batches, (*group).fits) {
		if err := s.build(r.options, batches); err != nil {
			return err
		}
	}
	for i, g := range s.groups {
		if err := g.read(&batches[i]); err != nil {
			return err
		}
	}
	s.parallel = r.parallel
	result, err := s.engine.Step(r.scale, nil)
	if memberErr := s.memberErr.Swap(nil); memberErr != nil {
		return *memberErr
	}
	if err != nil {
		return err
	}
	for i, g := range s.groups {
		for k, steps := range unsafe.Slice(batches[i].steps, len(g.params)) {
			*steps = float32(g.params[k].state.Steps)
		}
	}
	r.gradNorm = result.GradNorm
	r.skipped = 0
	if result.Skipped {
		r.skipped = 1
	}
	return nil
}

func (b *batch) dtypes() (dtypes [kernel.Roles]name) {
	for role, c := range b.columns {
		dtypes[role] = c.dtype
	}
	return dtypes
}

func (g *group) fits(b batch) bool {
	return g.dtypes == b.dtypes() && slices.Equal(g.indices, unsafe.Slice(b.indices, b.count))
}

// build makes an engine that has the parameters in the order of their indices, each named after its own.
func (s *session) build(o options, batches []batch) error {
	s.engine = nil
	s.options = o
	s.groups = nil
	which := slices.IndexFunc(rule.All, func(r *rule.Rule) bool { return r.Name == o.rule.String() })
	r := rule.All[which]
	opts := engine.Options{
		MaxNorm:  o.maxNorm,
		Moments:  engine.Precision(o.moments),
		NoMaster: o.noMaster != 0,
		Seed:     o.seed,
		Threads:  team.Threads{Count: int(o.threads), Lender: s.lend},
	}
	built, err := engine.New(opts)
	if err != nil {
		return err
	}
	type addition struct {
		index    int64
		settings engine.Settings
		param    store.Param
	}
	var additions []addition
	for _, b := range batches {
		g := &group{rule.Hyper{Rule: r, Values: b.hyper}, b.dtypes(), slices.Clone(unsafe.Slice(b.indices, b.count)), make([]param, b.count)}
		s.groups = append(s.groups, g)
		settings := engine.Settings{Rule: r, Pointer: &g.hyper}
		if err := built.Add(settings, nil); err != nil { // which validates them, also for a group with no gradients
			return err
		}
		for i, index := range g.indices {
			additions = append(additions, addition{index, settings, g.declare(i)})
		}
	}
	slices.SortFunc(additions, func(a, b addition) int { return cmp.Compare(a.index, b.index) })
	for _, a := range additions {
		if err := built.Add(a.settings, []store.Param{a.param}); err != nil {
			return err
		}
	}
	s.engine = built
	return nil
}

// formatOf knows packed moments as Python holds them, in 16-bit integers.
func formatOf(dtype name) format.Format {
	f, _ := format.OfDType(dtype.String())
	if f == format.Int16 {
		return format.Packed
	}
	return f
}

func (g *group) declare(i int) store.Param {
	p := &g.params[i]
	for role, dtype := range g.dtypes {
		p.state.Formats[role] = formatOf(dtype)
	}
	return store.Param{
		Name:  strconv.FormatInt(g.indices[i], 10),
		Value: &p.value, ValueFormat: p.state.Formats[rule.Value],
		Grad: &p.grad, GradFormat: p.state.Formats[rule.Grad],
		State: &p.state,
	}
}

// nowhere is the address of every empty tensor. PyTorch gives them none, which to the engine means no gradient.
var nowhere = unsafe.Pointer(new(uint64))

// read takes the hyperparameters, addresses and step counts of this step.
func (g *group) read(b *batch) error {
	g.hyper.Values = b.hyper
	lengths, steps := unsafe.Slice(b.lengths, b.count), unsafe.Slice(b.steps, b.count)
	for i := range g.params {
		p := &g.params[i]
		for role, c := range &b.columns {
			if c.addresses != nil {
				address := unsafe.Slice(c.addresses, b.count)[i]
				p.state.Arrays[role] = store.Slice{Data: cmp.Or(address, nowhere), Len: int(lengths[i])}
			}
		}
		p.value, p.grad = p.state.Arrays[rule.Value], p.state.Arrays[rule.Grad]
		count := *steps[i]
		p.state.Steps = int64(count)
		if !(count >= 0 && count < 1<<53) || float32(p.state.Steps) != count {
			return fmt.Errorf("\"%d\": step is %v; it must be a whole number from 0 to below 2^53", g.indices[i], count)
		}
	}
	return nil
}
