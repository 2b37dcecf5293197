package engine

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// Settings are where the caller keeps the hyperparameters of a rule. The zero Settings are none.
type Settings struct {
	Rule    *rule.Rule
	Pointer any // as [rule.Reader] takes it
}

// A group is the parameters that were added with the same settings.
type group struct {
	settings Settings
	read     func(*rule.Hyper) // nil for the group of Buffers
	members  int
	number   int // by which ranks compare it: how many parameters had been added before it

	// As a call has read them.
	readInCall uint64
	hyper      rule.Hyper
	flags      rule.Flags
	first      string // the name of the first member in that call, for messages

	// The coefficients made last in that call, and the step count and arithmetic that they are for,
	// beside hyper.MakesMoment.
	coefs   *kernel.Coefs
	steps   int64
	compute format.Format
}

func (g *group) Flags() rule.Flags { return g.flags }

func groupOf(s *store.Slot) *group { return s.Group.(*group) }

// groupFor returns the group that params are to join. Buffers alone need no settings.
func (o *Optimizer) groupFor(settings Settings, params []store.Param) (*group, error) {
	isStepped := func(p store.Param) bool { return !p.IsBuffer() }
	if len(params) > 0 && !slices.ContainsFunc(params, isStepped) {
		return &o.noGroup, nil
	}
	if settings.Rule == nil {
		return nil, fault.Errorf(fault.ErrConfig, "the rule is nil; pass a pointer to a Config or another rule")
	}
	g := o.groups[settings.Pointer]
	if g == nil {
		g = &group{settings: settings, read: rule.Reader(settings.Rule, settings.Pointer), number: o.store.Added()}
	}
	o.readGroup(g, "")
	return g, o.validate(g)
}

// join counts a new member of g. The optimizer knows a group only while it has members.
func (o *Optimizer) join(g *group) {
	if g.members == 0 {
		o.groups[g.settings.Pointer] = g
	}
	g.members++
}

func (o *Optimizer) leave(g *group) {
	g.members--
	if g.members == 0 {
		delete(o.groups, g.settings.Pointer)
	}
}

// readGroup reads g's settings anew, once in a call.
func (o *Optimizer) readGroup(g *group, member string) {
	if g.readInCall == o.call || g.read == nil {
		return
	}
	g.readInCall = o.call
	g.read(&g.hyper)
	g.flags = g.hyper.Flags()
	g.first = member
	g.steps = 0
	o.callGroups = append(o.callGroups, g)
}

func (o *Optimizer) validate(g *group) error {
	err := g.hyper.Validate()
	if err == nil && o.opts.packs(g.hyper.Rule) {
		err = g.hyper.ValidatePacked()
	}
	if err != nil {
		return fault.Errorf(fault.ErrConfig, "%v", err)
	}
	return nil
}
