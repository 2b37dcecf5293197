package adam

import (
	"cmp"
	"hash/fnv"
	"math"
	"strconv"

	"github.com/simdop/simdop/adam/internal/kernel"
)

// An Optimizer steps a whole model in at most two passes over memory: one for
// the gradients' norm, if the options need it, and one for everything else.
//
// One goroutine at a time may use it; separate Optimizers may step concurrently.
// It has nothing to close.
type Optimizer struct {
	opts   Options
	slots  []*slot // in order of addition
	byName map[string]*slot
	groups []*group
	byCfg  map[*Config]*group

	values   valueIndex
	regions  []region
	disjoint bool // regions have passed checkOverlap, and none has moved since

	halfLoaded error // why nothing but a load may follow

	sweep sweep
}

// A group is the parameters that were added with one *Config.
type group struct {
	source *Config
	cfg    Config // *source, as validated for this step
	first  string // a parameter's name, for errors

	// The coefficients made last in this step, and the step count they are for.
	coefs *kernel.Coefs
	steps int64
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
	return &Optimizer{opts: opts, sweep: sweep{threads: opts.Threads}}, nil
}

// Add adds all of params or, with an error, none.
//
// Parameters added with the same cfg pointer are a group. *cfg is read at each
// step: a schedule sets cfg.LR. A parameter's state is allocated at its first
// step, so one whose Grad stays nil costs none.
func (o *Optimizer) Add(cfg *Config, params ...Parameter) error {
	if cfg == nil {
		return errorf(ErrConfig, "cfg is nil; pass a pointer to a Config")
	}
	if err := cfg.validate(); err != nil || len(params) == 0 {
		return err
	}
	if o.byName == nil {
		o.byName, o.byCfg = map[string]*slot{}, map[*Config]*group{}
	}
	slots := make([]slot, len(params))
	regions, err := o.admit(slots, params)
	if err != nil {
		for i := range slots {
			delete(o.byName, slots[i].name)
		}
		return err
	}

	g := o.byCfg[cfg]
	if g == nil {
		g = &group{source: cfg, first: slots[0].name}
		o.byCfg[cfg], o.groups = g, append(o.groups, g)
	}
	coefs := make([]kernel.Coefs, len(slots)) // apart from the slots, since most go unused
	for i := range slots {
		slots[i].group, slots[i].ownCoefs = g, &coefs[i]
		o.slots = append(o.slots, &slots[i])
	}
	for _, r := range regions {
		if !r.isGrad {
			o.values.add(r)
		}
	}
	o.regions, o.disjoint = append(o.regions, regions...), false
	return nil
}

// admit validates params and fills their slots. Each slot that gets a name has
// entered it in o.byName.
func (o *Optimizer) admit(slots []slot, params []Parameter) ([]region, error) {
	regions := make([]region, 0, 2*len(params))
	for i, p := range params {
		s := &slots[i]
		if err := o.fill(s, p, len(o.slots)+i); err != nil {
			return nil, err
		}
		if _, err := s.bind(); err != nil {
			return nil, err
		}
		regions = append(regions, region{slot: s}, region{slot: s, isGrad: true})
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

func (o *Optimizer) fill(s *slot, p Parameter, index int) error {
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
	if err = cmp.Or(err, validateName(d.name, o.byName), validateShape(d.shape, value.length)); err != nil {
		return about(d.name, err)
	}
	hash := fnv.New64a()
	hash.Write([]byte(d.name))
	*s = slot{
		tensor: tensor{kernel: kernel.For(o.opts.Target, layout), length: value.length},
		source: p, name: d.name, nameHash: hash.Sum64(), shape: d.shape,
	}
	o.byName[s.name] = s
	return nil
}

// Step updates every parameter that has a gradient.
func (o *Optimizer) Step() (Result, error) { return o.StepScaled(1) }

// StepScaled is [Optimizer.Step] for gradients that count as divided by scale,
// as after loss scaling. The gradients themselves are not rescaled.
func (o *Optimizer) StepScaled(scale float64) (Result, error) {
	if !(scale >= kernel.MinNormal32 && scale <= math.MaxFloat32) {
		return Result{}, errorf(ErrConfig, "scale is %v; it must be positive and within float32's normal range", scale)
	}
	if err := o.plan(); err != nil {
		return Result{}, err
	}
	var result Result
	gradScale := kernel.Scale{Factor: 1 / scale}
	if o.opts.needsNorm() {
		result.GradNorm = o.sweep.gradNorm(scale)
		if result.Skipped = !(result.GradNorm <= math.MaxFloat64); result.Skipped {
			if o.opts.ZeroGrad {
				o.sweep.zeroGrads()
			}
			return result, nil
		}
		// This is clip_grad_norm_'s formula.
		if norm := result.GradNorm + 1e-6; o.opts.MaxNorm > 0 && norm > o.opts.MaxNorm {
			gradScale = gradScale.Times(o.opts.MaxNorm, norm)
		}
	}
	o.advance(gradScale)
	o.sweep.update()
	return result, nil
}

// plan validates all that the caller may have changed since the last step, and
// lines up the parameters that have gradients.
func (o *Optimizer) plan() error {
	if o.halfLoaded != nil {
		return o.halfLoaded
	}
	for _, g := range o.groups {
		g.cfg, g.steps = *g.source, 0
		if err := g.cfg.validate(); err != nil {
			return about(g.first, err)
		}
	}
	return o.bind()
}

// bind reads every parameter's slices anew and checks their lengths and overlap.
func (o *Optimizer) bind() error {
	o.sweep.reset()
	for _, s := range o.slots {
		moved, err := s.bind()
		if err != nil {
			return err
		}
		if moved {
			o.disjoint = false
		}
		if s.Grad != nil {
			o.sweep.add(&s.tensor)
		}
	}
	if !o.disjoint {
		if err := checkOverlap(o.regions, o.opts.ZeroGrad); err != nil {
			return err
		}
		o.disjoint = true
	}
	return nil
}

// advance counts a step for each parameter that has a gradient, and gives it
// its state, coefficients and noise.
func (o *Optimizer) advance(gradScale kernel.Scale) {
	flags := o.sweep.flags()
	if o.opts.ZeroGrad {
		flags |= kernel.ZeroGrad
	}
	var fresh []*slot
	for _, s := range o.slots {
		if s.Grad == nil {
			continue
		}
		if s.lacksState() {
			fresh = append(fresh, s)
		}
		s.steps++
		g := s.group
		if s.VMax != nil && !g.cfg.AMSGrad {
			s.VMax = nil // as a checkpoint would lose it
		}
		if g.steps != s.steps {
			g.coefs, g.steps = s.ownCoefs, s.steps
			g.coefs.Set((*kernel.Hyper)(&g.cfg), s.steps, gradScale, flags)
		}
		if s.Coefs != g.coefs { // see tensor
			s.Coefs = g.coefs
		}
		if s.kernel.Stochastic() {
			s.Key = kernel.NoiseKey(o.opts.Seed, s.nameHash, s.steps)
		}
	}
	if fresh != nil {
		allocateState(fresh)
	}
}
