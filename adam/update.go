package adam

import (
	"math"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Step updates every parameter that has a gradient.
func (o *Optimizer) Step() (Result, error) { return o.StepScaled(1) }

// StepScaled is [Optimizer.Step] for gradients that count as divided by scale,
// as after loss scaling. The gradients themselves are not rescaled.
func (o *Optimizer) StepScaled(scale float64) (Result, error) {
	if minNormal, _ := rule.Floors[float32](); !(scale >= minNormal && scale <= math.MaxFloat32) {
		return Result{}, errorf(ErrConfig, "scale is %v; it must be positive and within float32's normal range", scale)
	}
	if err := o.plan(); err != nil {
		return Result{}, err
	}
	var result Result
	gradScale := kernel.Scale{Factor: 1 / scale}
	if o.opts.needsNorm() {
		result.GradNorm = o.sweep.GradNorm(scale)
		if result.Skipped = !(result.GradNorm <= math.MaxFloat64); result.Skipped {
			if o.opts.ZeroGrad {
				o.sweep.ZeroGrads()
			}
			return result, nil
		}
		// This is clip_grad_norm_'s formula.
		if norm := result.GradNorm + 1e-6; o.opts.MaxNorm > 0 && norm > o.opts.MaxNorm {
			gradScale = gradScale.Times(o.opts.MaxNorm, norm)
		}
	}
	o.advance(gradScale)
	o.sweep.Update()
	return result, nil
}

// plan validates all that the caller may have changed since the last step, and
// lines up the parameters that have gradients.
func (o *Optimizer) plan() error {
	if o.halfLoaded != nil {
		return o.halfLoaded
	}
	if err := o.bind(); err != nil {
		return err
	}
	for _, g := range o.groups {
		if err := g.validate(); err != nil {
			return about(g.first, err)
		}
	}
	return nil
}

// bind reads every group's settings and every parameter's slices anew, and checks
// the slices' lengths and overlap.
func (o *Optimizer) bind() error {
	for _, g := range o.groups {
		g.refresh()
	}
	o.sweep.Reset()
	for _, s := range o.slots {
		moved, err := s.bind()
		if err != nil {
			return err
		}
		if moved {
			o.disjoint = false
		}
		if s.hasGrad() {
			o.sweep.Add(&s.Span)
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
	flags := o.sweep.Flags()
	if o.opts.ZeroGrad {
		flags |= kernel.ZeroGrad
	}
	var fresh []*slot
	for _, s := range o.slots {
		if !s.hasGrad() {
			continue
		}
		g := s.group
		if !s.hasState || s.prepared != g.flags {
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
		prepareState(fresh)
	}
}
