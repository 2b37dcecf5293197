package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Lion is the [Rule] of "Symbolic Discovery of Optimization Algorithms" (Chen and
// others, 2023). It keeps one moment where Adam keeps two:
//
//	p = p·(1 - LR·WeightDecay) - LR·sign(Beta1·m + (1 - Beta1)·g)
//	m = Beta2·m + (1 - Beta2)·g
//
// LR and WeightDecay are at least 0, and the betas are in [0, 1). The sign of 0 is 0,
// where DeepSpeed's Lion, which also has other defaults, takes +1.
type Lion struct {
	_                             struct{}
	LR, Beta1, Beta2, WeightDecay float64
}

// DefaultLion returns the paper's defaults: LR 1e-4, and betas of 0.9 and 0.99.
func DefaultLion() Lion { return Lion{LR: 1e-4, Beta1: 0.9, Beta2: 0.99} }

func (l *Lion) settings() engine.Settings { return settingsOf(rule.Lion, l) }
