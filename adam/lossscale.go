package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/fault"
)

// A LossScale keeps float16 gradients in range. Multiply the loss by Scale
// before the backward pass, then call [LossScale.Step].
//
// Its fields are all its state: to resume, store it in a checkpoint's meta, for
// instance with encoding/json.
type LossScale struct {
	Scale     float64 // halved by each skipped step, but not below 1
	Interval  int     // so many good steps in a row double Scale, up to 2^64
	GoodSteps int     // since Scale was last due to change
}

// DefaultLossScale returns the defaults of torch.amp.GradScaler.
func DefaultLossScale() LossScale { return LossScale{Scale: 65536, Interval: 2000} }

// Step steps o on gradients that were multiplied by s.Scale, and then adjusts
// the scale. To see overflows, o needs SkipNonFinite or MaxNorm.
func (s *LossScale) Step(o *Optimizer) (Result, error) {
	err := s.validate()
	if !o.engine().NeedsNorm() {
		err = fault.Errorf(ErrConfig, "a LossScale cannot see overflows; set SkipNonFinite or MaxNorm in the Options")
	}
	result, err := o.engine().Step(s.Scale, err)
	if err == nil {
		_, err = s.Update(result.Skipped)
	}
	return Result(result), err
}

// Update is the second half of [LossScale.Step], for a scale that several optimizers
// share. stalled is a skip when Scale was already at most 1, so that no smaller one will help.
func (s *LossScale) Update(skipped bool) (stalled bool, err error) {
	if err := s.validate(); err != nil {
		return false, err
	}
	stalled = skipped && s.Scale <= 1
	s.GoodSteps++
	switch {
	case skipped:
		s.Scale = max(s.Scale/2, min(s.Scale, 1))
		s.GoodSteps = 0
	case s.GoodSteps >= s.Interval:
		s.Scale = min(s.Scale*2, max(s.Scale, 0x1p64))
		s.GoodSteps = 0
	}
	return stalled, nil
}

func (s *LossScale) validate() error {
	if s.Interval <= 0 {
		return fault.Errorf(ErrConfig, "the LossScale's Interval is %d; it must be positive, as in DefaultLossScale", s.Interval)
	}
	return engine.ValidateScale(s.Scale)
}
