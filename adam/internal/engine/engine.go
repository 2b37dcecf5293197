// Package engine is one optimizer: its groups, and the one sequence of a step, in step.go.
//
// Each call validates on its own rank, has the ranks agree, and only then changes anything.
// It looks only at the parameters that it names.
package engine

import (
	"cmp"
	"strconv"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/persist"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
)

// An Optimizer is the parameters, groups and ranks behind a public optimizer.
type Optimizer struct {
	opts  Options
	store *store.Store
	ranks shard.Ranks

	groups  map[any]*group // by the pointer to their settings
	noGroup group          // of Buffers

	// Of the call that is under way.
	call       uint64        // its number
	callGroups []*group      // those whose settings it has read
	named      []*store.Slot // those that its arguments name
}

// New returns an optimizer on one machine, with no parameters.
func New(opts Options) (*Optimizer, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	return (&Optimizer{opts: opts}).Ready(), nil
}

// Ready returns o, and first sets it up if it is the zero Optimizer.
func (o *Optimizer) Ready() *Optimizer {
	if o.store == nil {
		o.store = store.New(o.opts.Target, o.opts.ZeroGrad)
		o.ranks = shard.Alone(o.opts.Threads)
		o.groups = map[any]*group{}
	}
	return o
}

// Split takes the results of adam.New on each rank of a world, and splits that optimizer over the ranks.
func Split(world *shard.World, h Holder, err error) error {
	call := world.Describe("New")
	if err == nil {
		HeldBy(h).opts.describe(call)
	}
	if err := call.Agree(err); err != nil {
		return err
	}
	o := HeldBy(h)
	o.ranks = world.Join(o.opts.Target, o.opts.Threads)
	return nil
}

// Add adds all of params under some settings or, with an error, none.
func (o *Optimizer) Add(settings Settings, params []store.Param) error {
	o.startCall()
	defer o.forgetCall()
	g, err := o.groupFor(settings, params)
	var slots []*store.Slot
	if err == nil {
		slots, err = o.admit(params, g)
	}
	call := o.ranks.Describe("Add")
	for _, s := range slots {
		call.Declaration(s)
	}
	if err == nil {
		call.Number("the group of parameter", float64(g.number))
	}
	if err := o.agree(call, err); err != nil {
		o.store.TakeBack(slots)
		return err
	}
	o.store.Keep(slots)
	for _, s := range slots {
		o.join(groupOf(s))
	}
	o.ranks.ShareValues(slots)
	return o.ranks.Err()
}

// admit validates params and makes their slots. With an error, it returns those that the store must take back.
func (o *Optimizer) admit(params []store.Param, g *group) (slots []*store.Slot, err error) {
	// Slots that lie together are quick to visit. Their coefficients lie apart, since most go unused.
	room, coefs := make([]store.Slot, len(params)), make([]kernel.Coefs, len(params))
	for i, p := range params {
		if p.Value == nil {
			return slots, fault.Errorf(fault.ErrConfig, "parameter %d is nil", o.store.Added())
		}
		p.Name = cmp.Or(p.Name, strconv.Itoa(o.store.Added()))
		s := &room[i]
		if err := o.fill(s, &p, g); err != nil {
			return slots, fault.About(p.Name, err)
		}
		s.OwnCoefs = &coefs[i]
		slots = append(slots, s)
		if err := o.store.Bind(s, false); err != nil {
			return slots, err
		}
	}
	return slots, o.store.CheckNew(slots)
}

// fill chooses the rule and the layout of p, and makes s its slot.
func (o *Optimizer) fill(s *store.Slot, p *store.Param, g *group) error {
	r := g.hyper.Rule
	if p.IsBuffer() {
		r, g = rule.None, &o.noGroup
	}
	summed, err := o.ranks.Admit(p)
	if err != nil {
		return err
	}
	layout, err := o.opts.Layout(p, r)
	if err != nil {
		return err
	}
	if summed {
		layout.Grad = layout.Compute()
	}
	if err := persist.CheckName(o.store, p.Name, r); err != nil {
		return err
	}
	return o.store.Add(s, p, kernel.Plan{Rule: r, Layout: layout}, g)
}

// Remove takes all of n parameters out or, with an error, none.
func (o *Optimizer) Remove(n int, param func(i int) store.Param) error {
	defer o.forgetCall()
	slots, err := o.find(n, param)
	if err := o.agree(o.describeNamed("Remove"), err); err != nil {
		return err
	}
	for _, s := range slots {
		o.leave(groupOf(s))
	}
	o.ranks.Release(slots)
	o.store.Remove(slots)
	return nil
}

// find starts a call that names n parameters. It returns their slots, in order of addition and each once.
func (o *Optimizer) find(n int, param func(i int) store.Param) ([]*store.Slot, error) {
	o.startCall()
	for i := range n {
		s, err := o.store.Find(param(i))
		if err != nil {
			return nil, err
		}
		o.named = append(o.named, s)
	}
	o.named = store.InOrder(o.named)
	for _, s := range o.named {
		o.readGroup(groupOf(s), s.Name)
	}
	return o.named, nil
}

func (o *Optimizer) describeNamed(method string) shard.Call {
	call := o.ranks.Describe(method)
	for _, s := range o.named {
		call.Text("the parameter", s.Name)
	}
	return call
}

// bindAll starts a call on every parameter. It reads their settings and their slices anew,
// and checks the slices' lengths and overlap. withRows is as for [store.Store.Bind].
func (o *Optimizer) bindAll(withRows bool) error {
	o.startCall()
	for _, s := range o.store.Slots() {
		o.readGroup(groupOf(s), s.Name)
		if err := o.store.Bind(s, withRows); err != nil {
			return err
		}
	}
	return o.store.CheckOverlap()
}

func (o *Optimizer) startCall() {
	o.call++
	o.forgetCall()
}

// forgetCall lets go of the groups that a call has read. One that has no members would keep its
// settings alive, and with them any struct of the caller's that embeds them.
func (o *Optimizer) forgetCall() {
	clear(o.callGroups)
	o.callGroups = o.callGroups[:0]
	o.named = o.named[:0]
}

// agree adds the hyperparameters that the call has read to its description, and has the ranks compare it.
func (o *Optimizer) agree(call shard.Call, err error) error {
	for _, g := range o.callGroups {
		call.About(g.first)
		call.Hyperparameters(&g.hyper)
	}
	return call.Agree(err)
}
