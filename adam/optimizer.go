package adam

import (
	"cmp"
	"hash/fnv"
	"strconv"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// An Optimizer steps a whole model in at most two passes over memory: one for
// the gradients' norm, if the options need it, and one for everything else.
//
// One goroutine at a time may use it; separate Optimizers may step concurrently.
// It has nothing to close.
type Optimizer struct {
	opts    Options
	slots   []*slot // in order of addition
	byName  map[string]*slot
	groups  []*group
	byRule  map[Rule]*group
	kernels map[kernel.Plan]*kernel.Kernel

	values   valueIndex
	regions  []region
	disjoint bool // regions have passed checkOverlap, and none has moved since

	halfLoaded error // why nothing but a load may follow

	sweep sweep.Sweep
}

// Result tells what a step did.
type Result struct {
	GradNorm float64 // after unscaling, before clipping; computed with MaxNorm or SkipNonFinite
	Skipped  bool
}

// New returns an Optimizer with no parameters.
func New(opts Options) (*Optimizer, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	return &Optimizer{opts: opts, sweep: sweep.Sweep{Threads: opts.Threads}}, nil
}

// Add is [Optimizer.AddGroup] for Adam.
func (o *Optimizer) Add(cfg *Config, params ...Parameter) error {
	if cfg == nil {
		return errorf(ErrConfig, "cfg is nil; pass a pointer to a Config")
	}
	return o.AddGroup(cfg, params...)
}

// AddGroup adds all of params or, with an error, none. One optimizer may mix rules.
//
// Parameters added with the same rule pointer are a group. *rule is read at each
// step: a schedule sets its LR. A parameter's state is allocated at its first
// step, so one whose Grad stays nil costs none.
func (o *Optimizer) AddGroup(rule Rule, params ...Parameter) error {
	var given settings
	if rule != nil {
		given = rule.settings()
	}
	if given.source == nil {
		return errorf(ErrConfig, "the rule is nil; pass a pointer to a Config or another rule")
	}
	if err := given.validate(); err != nil || len(params) == 0 {
		return err
	}
	if o.byName == nil {
		o.byName, o.byRule, o.kernels = map[string]*slot{}, map[Rule]*group{}, map[kernel.Plan]*kernel.Kernel{}
	}
	slots := make([]slot, len(params))
	regions, err := o.admit(slots, params, given.rule)
	if err != nil {
		for i := range slots {
			delete(o.byName, slots[i].name)
		}
		return err
	}

	g := o.byRule[given.source]
	if g == nil {
		g = &group{settings: given, first: slots[0].name}
		o.byRule[given.source], o.groups = g, append(o.groups, g)
	}
	coefs := make([]kernel.Coefs, len(slots)) // apart from the slots, since most go unused
	for i := range slots {
		slots[i].group, slots[i].ownCoefs = g, &coefs[i]
		o.slots = append(o.slots, &slots[i])
	}
	for _, r := range regions {
		if !r.isGrad() {
			o.values.add(r)
		}
	}
	o.regions, o.disjoint = append(o.regions, regions...), false
	return nil
}

// admit validates params and fills their slots. Each slot that gets a name has
// entered it in o.byName.
func (o *Optimizer) admit(slots []slot, params []Parameter, r *rule.Rule) ([]region, error) {
	regions := make([]region, 0, 2*len(params))
	for i, p := range params {
		s := &slots[i]
		if err := o.fill(s, p, r, len(o.slots)+i); err != nil {
			return nil, err
		}
		if _, err := s.bind(); err != nil {
			return nil, err
		}
		regions = append(regions, region{slot: s, role: rule.Value}, region{slot: s, role: rule.Grad})
	}
	if err := checkOverlap(regions, o.opts.ZeroGrad); err != nil {
		return nil, err
	}
	for _, r := range regions {
		if err := o.values.check(r); err != nil {
			return nil, err
		}
	}
	return regions, nil
}

func (o *Optimizer) fill(s *slot, p Parameter, r *rule.Rule, index int) error {
	var d description
	ok := p != nil
	if ok {
		d, ok = p.describe()
	}
	if !ok {
		return errorf(ErrConfig, "parameter %d is nil", index)
	}
	if d.name == "" {
		d.name = strconv.Itoa(index)
	}
	value, _ := p.memory()
	layout, err := o.opts.layout(d.element)
	if err = cmp.Or(err, validateName(d.name, r, o.byName), validateShape(d.shape, value.length)); err != nil {
		return about(d.name, err)
	}
	hash := fnv.New64a()
	hash.Write([]byte(d.name))
	*s = slot{
		Span:   sweep.Span{Kernel: o.kernel(kernel.Plan{Rule: r, Layout: layout}), Len: value.length},
		source: p, name: d.name, nameHash: hash.Sum64(), shape: d.shape,
	}
	o.byName[s.name] = s
	return nil
}

func (o *Optimizer) kernel(p kernel.Plan) *kernel.Kernel {
	if o.kernels[p] == nil {
		o.kernels[p] = kernel.For(o.opts.Target, p)
	}
	return o.kernels[p]
}
