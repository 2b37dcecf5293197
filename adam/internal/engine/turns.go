package engine

import (
	"math"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
)

// StepInTurn is one step of several optimizers, which have the same options and are on one machine. Each
// updates after the one before, so they may share memory. All are validated first, and they have one norm.
func StepInTurn(turns []*Optimizer, scale float64) (result Result, err error) {
	first := turns[0]
	if len(turns) == 1 {
		return first.Step(scale, nil)
	}
	for _, o := range turns {
		if err := o.validateStep(scale); err != nil {
			return Result{}, err
		}
	}
	slots := make([][]*store.Slot, len(turns))
	for i, o := range turns {
		if slots[i], err = o.ranks.Sum(o.store.Slots(), shard.ForStep); err != nil {
			return Result{}, err
		}
	}
	gradScale := kernel.Scale{Factor: 1 / scale}
	if first.NeedsNorm() {
		for _, o := range turns {
			norm, err := o.ranks.Norm(scale)
			if err != nil {
				return Result{}, err
			}
			result.GradNorm = hypot(result.GradNorm, norm)
		}
		result.Skipped = !isFinite(result.GradNorm)
		if result.Skipped {
			return result, nil
		}
		gradScale = first.clipped(gradScale, result.GradNorm)
	}
	for i, o := range turns {
		o.advance(slots[i], gradScale)
		if err := o.ranks.Update(); err != nil {
			return result, err
		}
	}
	return result, nil
}

// hypot is math.Hypot of two norms, with the same bits on every architecture.
func hypot(a, b float64) float64 {
	larger, smaller := max(a, b), min(a, b)
	if smaller == 0 {
		return larger
	}
	ratio := smaller / larger
	return larger * math.Sqrt(1+float64(ratio*ratio))
}
