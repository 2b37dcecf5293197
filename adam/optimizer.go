package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/store"
)

// An Optimizer steps a whole model in at most two passes over memory: one for
// the gradients' norm, if the options need it, and one for everything else.
//
// One goroutine at a time may use it; separate Optimizers may step concurrently.
// It has nothing to close. A call takes time for the parameters that it names, not for the model.
type Optimizer struct {
	handle
}

// handle gives the embedded field a name that is not exported.
type handle = engine.Handle

func (o *Optimizer) engine() *engine.Optimizer { return engine.HeldBy(o) }

// Result tells what a step did.
type Result struct {
	GradNorm float64 // after unscaling, before clipping; computed with MaxNorm or SkipNonFinite
	Skipped  bool
}

// New returns an Optimizer with no parameters.
func New(opts Options) (*Optimizer, error) {
	o, err := engine.New(opts.forEngine())
	if err != nil {
		return nil, err
	}
	return &Optimizer{handle: engine.NewHandle(o)}, nil
}

// Add is [Optimizer.AddGroup] for Adam.
func (o *Optimizer) Add(cfg *Config, params ...Parameter) error {
	return o.AddGroup(cfg, params...)
}

// AddGroup adds all of params or, with an error, none. One optimizer may mix rules.
//
// Parameters added with the same rule pointer are a group. *rule is read at each
// step: a schedule sets its LR. A parameter's state is allocated at its first
// step, so one whose Grad stays nil costs none. For a [Buffer], rule may be nil.
func (o *Optimizer) AddGroup(rule Rule, params ...Parameter) error {
	var settings engine.Settings
	if rule != nil {
		settings = rule.settings()
	}
	declared := make([]store.Param, len(params))
	for i, p := range params {
		declared[i] = declare(p)
	}
	return o.engine().Add(settings, declared)
}

// Remove takes all of params out of o or, with an error, none. It frees their state and their names.
func (o *Optimizer) Remove(params ...Parameter) error {
	return o.engine().Remove(len(params), func(i int) store.Param { return declare(params[i]) })
}

// Step updates every parameter that has a gradient.
func (o *Optimizer) Step() (Result, error) { return o.StepScaled(1) }

// StepScaled is [Optimizer.Step] for gradients that count as divided by scale,
// as after loss scaling. The gradients themselves are not rescaled.
func (o *Optimizer) StepScaled(scale float64) (Result, error) {
	result, err := o.engine().Step(scale, nil)
	return Result(result), err
}

// GradNorm returns the L2 norm of the gradients of params together, as they are: not
// unscaled or clipped. They are summed in order of addition, and none gives 0.
func (o *Optimizer) GradNorm(params ...Parameter) (float64, error) {
	return o.engine().GradNorm(len(params), func(i int) store.Param { return declare(params[i]) })
}

// TotalGradNorm is [Optimizer.GradNorm] of every parameter.
func (o *Optimizer) TotalGradNorm() (float64, error) { return o.engine().TotalGradNorm() }
