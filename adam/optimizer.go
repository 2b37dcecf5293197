package adam

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// An Optimizer steps a whole model in at most two passes over memory: one for
// the gradients' norm, if the options need it, and one for everything else.
//
// One goroutine at a time may use it; separate Optimizers may step concurrently.
// It has nothing to close.
type Optimizer struct {
	opts      Options
	slots     []*slot // in order of addition
	byName    map[string]*slot
	bySelf    map[Parameter]*slot
	added     int // ever
	marks     uint64
	slabBytes int // see allocate

	groups  []*group
	byRule  map[Rule]*group
	noGroup group // of buffers
	kernels map[kernel.Plan]*kernel.Kernel

	values   valueIndex
	regions  []region
	disjoint bool // regions have passed checkOverlap, and none has moved since

	halfLoaded error // why steps and saves fail; see restoreAll

	sweep sweep.Sweep
	split *split // nil, unless package mpi has made it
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
	return o.AddGroup(cfg, params...)
}

// AddGroup adds all of params or, with an error, none. One optimizer may mix rules.
//
// Parameters added with the same rule pointer are a group. *rule is read at each
// step: a schedule sets its LR. A parameter's state is allocated at its first
// step, so one whose Grad stays nil costs none. For [Buffer]s alone, rule may be nil.
func (o *Optimizer) AddGroup(rule Rule, params ...Parameter) error {
	var given settings
	if rule != nil {
		given = rule.settings()
	}
	onlyBuffers := len(params) > 0 && !slices.ContainsFunc(params, func(p Parameter) bool { return !describe(p).isBuffer })
	var err error
	if !onlyBuffers {
		err = given.validate(&o.opts)
	}
	if o.byName == nil {
		o.byName, o.bySelf = map[string]*slot{}, map[Parameter]*slot{}
		o.byRule, o.kernels = map[Rule]*group{}, map[kernel.Plan]*kernel.Kernel{}
	}
	slots := make([]slot, len(params))
	var regions []region
	if err == nil {
		regions, err = o.admit(slots, params, given.rule)
	}
	g := cmp.Or(o.byRule[given.source], &group{settings: given})
	if err := o.agree("Add", err, func(c *ranks.Call) { g.refresh(); describeNew(c, slots, g) }); err != nil {
		for i := range slots {
			delete(o.byName, slots[i].name)
		}
		return err
	}

	coefs := make([]kernel.Coefs, len(slots)) // apart from the slots, since most go unused
	for i := range slots {
		s := &slots[i]
		if s.group, s.ownCoefs = g, &coefs[i]; s.isBuffer() {
			s.group = &o.noGroup
		}
		o.slots, o.bySelf[s.source] = append(o.slots, s), s
		if o.enrol(s); o.split != nil {
			o.split.shareValue(s)
		}
	}
	o.regions, o.disjoint, o.added = append(o.regions, regions...), false, o.added+len(slots)
	return o.split.failure()
}

// enrol enters s's group and its value in o's lists.
func (o *Optimizer) enrol(s *slot) {
	if g := s.group; g.source != nil && o.byRule[g.source] == nil {
		o.byRule[g.source], o.groups, g.first = g, append(o.groups, g), s.name
	}
	value := region{slot: s, role: rule.Value}
	value.locate()
	o.values.add(value)
}

// admit validates params and fills their slots. Each slot that gets a name has
// entered it in o.byName.
func (o *Optimizer) admit(slots []slot, params []Parameter, r *rule.Rule) ([]region, error) {
	regions := make([]region, 0, 2*len(params))
	for i, p := range params {
		s, d := &slots[i], describe(p)
		if d.self == nil {
			return nil, errorf(ErrConfig, "parameter %d is nil", o.added+i)
		}
		d.name = cmp.Or(d.name, strconv.Itoa(o.added+i))
		if err := o.fill(s, &d, r); err != nil {
			return nil, about(d.name, err)
		}
		if _, err := s.bind(false); err != nil {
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

func (o *Optimizer) fill(s *slot, d *description, r *rule.Rule) error {
	if d.isBuffer {
		r = rule.None
	}
	value, _ := d.self.memory()
	if d.rows != nil && o.split != nil {
		return errorf(ErrConfig, "a Table cannot be split over ranks; add it as a Param, with a dense gradient")
	}
	layout, layoutErr := o.opts.layout(d, r)
	if !d.isBuffer && (d.rows != nil || o.split != nil) {
		layout.Grad = layout.Compute() // the sums over repeats of a row, or over ranks
	}
	shape, shapeErr := d.shapeOf(value.length)
	if err := cmp.Or(layoutErr, validateName(d.name, r, o.byName), shapeErr); err != nil {
		return err
	}
	hash := fnv.New64a()
	hash.Write([]byte(d.name))
	*s = slot{
		Span:   sweep.Span{Kernel: o.kernel(kernel.Plan{Rule: r, Layout: layout}), Len: value.length},
		source: d.self, name: d.name, nameHash: hash.Sum64(), shape: shape, gradFormat: d.grad, hi: value.length,
	}
	if d.rows != nil {
		mover := func(mode kernel.Mode) *kernel.Mover {
			return kernel.MoverFor(o.opts.Target, kernel.Move{To: layout.Grad, From: d.grad, Mode: mode})
		}
		s.table = &table{rows: d.rows, width: d.width, copy: mover(kernel.Set), add: mover(kernel.Add)}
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
