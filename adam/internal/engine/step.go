package engine

import (
	"math"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
)

// Result tells what a step did.
type Result struct {
	GradNorm float64
	Skipped  bool
}

// Step steps every parameter that has a gradient, which counts as divided by scale.
// callerErr is a fault that the caller has found, for the other ranks to hear of.
func (o *Optimizer) Step(scale float64, callerErr error) (Result, error) {
	err := callerErr
	if err == nil {
		err = o.validateStep(scale)
	}
	call := o.ranks.Describe("Step")
	call.Number("the scale", scale)
	if err := o.agree(call, err); err != nil {
		return Result{}, err
	}
	return o.run(scale * float64(o.ranks.Size())) // the mean of the ranks' gradients
}

// run is a step once it is validated: sum the gradients, take the norm, judge, advance, update.
func (o *Optimizer) run(scale float64) (result Result, err error) {
	purpose := shard.ForStep
	if o.opts.ZeroGrad {
		purpose = shard.ForStepAndZero
	}
	slots, err := o.ranks.Sum(o.store.Slots(), purpose)
	if err != nil {
		return Result{}, err
	}
	gradScale := kernel.Scale{Factor: 1 / scale}
	if o.NeedsNorm() {
		result.GradNorm, err = o.ranks.Norm(scale)
		if err != nil {
			return Result{}, err
		}
		result.Skipped = !isFinite(result.GradNorm)
		if result.Skipped {
			o.ranks.Skip()
			return result, nil
		}
		gradScale = o.clipped(gradScale, result.GradNorm)
	}
	o.advance(slots, gradScale)
	return result, o.ranks.Update()
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// validateStep validates all that the caller may have changed since the last step.
func (o *Optimizer) validateStep(scale float64) error {
	if err := ValidateScale(scale); err != nil {
		return err
	}
	if err := ValidateScale(scale * float64(o.ranks.Size())); err != nil {
		return err
	}
	if err := o.store.TornError(); err != nil {
		return err
	}
	if err := o.bindAll(true); err != nil {
		return err
	}
	for _, g := range o.callGroups {
		if err := o.validate(g); err != nil {
			return fault.About(g.first, err)
		}
	}
	return nil
}

// ValidateScale refuses a scale that gradients cannot be divided by.
func ValidateScale(scale float64) error {
	minNormal, _ := rule.Floors[float32]()
	if scale >= minNormal && scale <= math.MaxFloat32 {
		return nil
	}
	return fault.Errorf(fault.ErrConfig, "scale is %v; it must be positive and within float32's normal range", scale)
}

// clipped returns the gradients' scale after clipping, by the formula of clip_grad_norm_.
func (o *Optimizer) clipped(gradScale kernel.Scale, norm float64) kernel.Scale {
	norm += 1e-6
	if o.opts.MaxNorm > 0 && norm > o.opts.MaxNorm {
		return gradScale.Times(o.opts.MaxNorm, norm)
	}
	return gradScale
}

// advance counts a step for each slot, and gives it its coefficients, its noise and its state.
func (o *Optimizer) advance(slots []*store.Slot, gradScale kernel.Scale) {
	flags := o.ranks.Flags()
	var unprepared []*store.Slot
	for _, s := range slots {
		s.CountStep()
		g := groupOf(s)
		makesMoment := s.MakesMoment()
		isLikeNeighbour := g.steps == s.Steps && g.compute == s.Kernel.Compute() && g.hyper.MakesMoment == makesMoment
		if !isLikeNeighbour {
			g.hyper.MakesMoment = makesMoment
			g.steps = s.Steps
			g.compute = s.Kernel.Compute()
			g.coefs = s.OwnCoefs
			g.coefs.Set(s.Kernel.Plan, &g.hyper, s.Steps, gradScale, flags)
		}
		if s.Coefs != g.coefs { // see sweep.Span
			s.Coefs = g.coefs
		}
		if s.Kernel.Stochastic() {
			s.Key = kernel.NoiseKey(o.opts.Seed, s.NameHash, s.Steps)
		}
		if !s.IsPrepared(g.flags) {
			unprepared = append(unprepared, s)
		}
	}
	if unprepared != nil {
		o.store.Prepare(unprepared)
	}
}

// GradNorm returns the L2 norm of the gradients of n parameters together. It only reads
// them, so it has no need to look for overlap.
func (o *Optimizer) GradNorm(n int, param func(i int) store.Param) (float64, error) {
	slots, err := o.find(n, param)
	for i := 0; i < len(slots) && err == nil; i++ {
		err = o.store.Bind(slots[i], true)
	}
	if err := o.agree(o.describeNamed("GradNorm"), err); err != nil {
		return 0, err
	}
	return o.norm(slots)
}

// TotalGradNorm is GradNorm of every parameter.
func (o *Optimizer) TotalGradNorm() (float64, error) {
	err := o.bindAll(true)
	if err := o.agree(o.ranks.Describe("TotalGradNorm"), err); err != nil {
		return 0, err
	}
	return o.norm(o.store.Slots())
}

func (o *Optimizer) norm(slots []*store.Slot) (float64, error) {
	if _, err := o.ranks.Sum(slots, shard.ForNorm); err != nil {
		return 0, err
	}
	return o.ranks.Norm(float64(o.ranks.Size()))
}
