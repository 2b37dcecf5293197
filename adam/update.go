package adam

import (
	"cmp"
	"math"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Step updates every parameter that has a gradient.
func (o *Optimizer) Step() (Result, error) { return o.StepScaled(1) }

// StepScaled is [Optimizer.Step] for gradients that count as divided by scale,
// as after loss scaling. The gradients themselves are not rescaled.
func (o *Optimizer) StepScaled(scale float64) (Result, error) {
	return o.step(scale, validateScale(scale))
}

// step takes the error that its caller has found, for the other ranks to hear of.
func (o *Optimizer) step(scale float64, err error) (Result, error) {
	if err == nil {
		err = o.plan()
	}
	if err := o.agree("Step", err, func(c *ranks.Call) { c.Number("the scale", scale) }); err != nil {
		return Result{}, err
	}
	if o.split != nil {
		return o.splitStep(scale)
	}
	var result Result
	gradScale := kernel.Scale{Factor: 1 / scale}
	hasTables := o.lineUpGrads(everySlot)
	if o.opts.needsNorm() {
		if result, gradScale = o.opts.judge(o.sweep.GradNorm(scale), gradScale); result.Skipped {
			if o.opts.ZeroGrad {
				o.sweep.ZeroGrads()
				o.zeroTableGrads()
			}
			return result, nil
		}
	}
	flags := o.sweep.Flags()
	if o.opts.ZeroGrad {
		flags |= kernel.ZeroGrad
	}
	o.advance(gradScale, flags)
	if hasTables {
		o.lineUpRows()
	}
	if o.sweep.Update(); hasTables && o.opts.ZeroGrad {
		o.zeroTableGrads()
	}
	return result, nil
}

// judge returns what a step makes of the gradients' norm, and their scale once they are clipped.
func (o *Options) judge(norm float64, gradScale kernel.Scale) (Result, kernel.Scale) {
	result := Result{GradNorm: norm, Skipped: !(norm <= math.MaxFloat64)}
	if norm += 1e-6; !result.Skipped && o.MaxNorm > 0 && norm > o.MaxNorm { // clip_grad_norm_'s formula
		gradScale = gradScale.Times(o.MaxNorm, norm)
	}
	return result, gradScale
}

func validateScale(scale float64) error {
	if minNormal, _ := rule.Floors[float32](); !(scale >= minNormal && scale <= math.MaxFloat32) {
		return errorf(ErrConfig, "scale is %v; it must be positive and within float32's normal range", scale)
	}
	return nil
}

// plan validates all that the caller may have changed since the last step.
func (o *Optimizer) plan() error {
	if o.halfLoaded != nil {
		return o.halfLoaded
	}
	if err := o.bind(true); err != nil {
		return err
	}
	for _, g := range o.groups {
		if err := g.validate(&o.opts); err != nil {
			return about(g.first, err)
		}
	}
	return nil
}

// bind reads every group's settings and every parameter's slices anew, and checks
// the slices' lengths and overlap.
func (o *Optimizer) bind(withRows bool) error {
	for _, g := range o.groups {
		g.refresh()
	}
	for _, s := range o.slots {
		moved, err := s.bind(withRows)
		if err != nil {
			return err
		}
		if moved {
			o.disjoint = false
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

// bindValues is bind for a call that reads no gradient.
func (o *Optimizer) bindValues() error { return o.bind(false) }

func everySlot(*slot) bool { return true }

// lineUpGrads puts the gradients of the slots that keep accepts in the sweep, a table's
// as its summed rows. It reports whether there is such a table.
func (o *Optimizer) lineUpGrads(keep func(*slot) bool) (hasTables bool) {
	o.sweep.Reset()
	for _, s := range o.slots {
		switch {
		case !s.hasGrad() || !keep(s):
		case s.table != nil:
			s.table.gather(s)
			o.sweep.Add(&s.table.whole)
			hasTables = true
		default:
			o.sweep.Add(&s.Span)
		}
	}
	return hasTables
}

// lineUpRows fills the sweep again, with each table's rows in place of its sums.
func (o *Optimizer) lineUpRows() {
	o.sweep.Reset()
	most := len(o.slots)
	for _, s := range o.slots {
		if s.table != nil {
			most += cap(s.table.spans)
		}
	}
	o.sweep.Reserve(most) // so that fewer repeats among as many rows allocate nothing
	for _, s := range o.slots {
		if s.hasGrad() && s.table != nil {
			s.table.lineUp(s, &o.sweep)
		} else if s.hasGrad() {
			o.sweep.Add(&s.Span)
		}
	}
}

// zeroTableGrads clears the caller's slices. The sweep has only their sums.
func (o *Optimizer) zeroTableGrads() {
	for _, s := range o.slots {
		if s.table != nil && s.hasGrad() {
			clear(s.gradFormat.Bytes(s.Arrays[rule.Grad], 0, s.gradLen))
		}
	}
}

// GradNorm returns the L2 norm of the gradients of params together, as they are: not
// unscaled or clipped. They are summed in order of addition, and none gives 0.
func (o *Optimizer) GradNorm(params ...Parameter) (float64, error) {
	if err := o.agree("GradNorm", cmp.Or(o.mark(params), o.bind(true)), o.describeMarked); err != nil {
		return 0, err
	}
	return o.gradNorm(func(s *slot) bool { return s.mark == o.marks })
}

// TotalGradNorm is [Optimizer.GradNorm] of every parameter.
func (o *Optimizer) TotalGradNorm() (float64, error) {
	if err := o.agree("TotalGradNorm", o.bind(true), nil); err != nil {
		return 0, err
	}
	return o.gradNorm(everySlot)
}

func (o *Optimizer) gradNorm(keep func(*slot) bool) (float64, error) {
	if o.split != nil {
		return o.splitGradNorm(keep)
	}
	o.lineUpGrads(keep)
	return o.sweep.GradNorm(1), nil
}

// advance counts a step for each parameter that has a gradient, and gives it
// its state, coefficients and noise.
func (o *Optimizer) advance(gradScale kernel.Scale, flags rule.Flags) {
	var fresh []*slot
	for _, s := range o.slots {
		if !s.hasGrad() {
			continue
		}
		g := s.group
		if !s.hasMoments || s.prepared != g.flags {
			fresh = append(fresh, s)
		}
		s.steps++
		if g.steps != s.steps || g.compute != s.Kernel.Compute() {
			g.coefs, g.steps, g.compute = s.ownCoefs, s.steps, s.Kernel.Compute()
			g.coefs.Set(s.Kernel.Plan, g.hyper, s.steps, gradScale, flags)
		}
		if s.Coefs != g.coefs { // see sweep.Span
			s.Coefs = g.coefs
		}
		if s.Kernel.Stochastic() {
			s.Key = kernel.NoiseKey(o.opts.Seed, s.nameHash, s.steps)
		}
	}
	if fresh != nil {
		o.prepareState(fresh)
	}
}
