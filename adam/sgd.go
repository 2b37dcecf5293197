package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/rule"
)

// SGD is the [Rule] of torch.optim.SGD:
//
//	g = g + WeightDecay·p
//	b = Momentum·b + (1 - Dampening)·g
//	p = p - LR·b, or with Nesterov p - LR·(g + Momentum·b)
//
// Maximize negates g first. LR and WeightDecay are at least 0, Momentum is in [0, 1), and Dampening
// in [0, 1]. Nesterov needs a Momentum above 0 and a Dampening of 0.
//
// b is M in a [State]. The step that makes it sets b = g, with no dampening, whatever its count.
// A step with a Momentum of 0 neither makes nor uses b, and leaves it as it is for later.
type SGD struct {
	_                         struct{}
	LR, Momentum, WeightDecay float64
	Nesterov, Maximize        bool
	Dampening                 float64
}

// DefaultSGD returns the defaults of torch.optim.SGD: LR 1e-3, and no momentum.
func DefaultSGD() SGD { return SGD{LR: 1e-3} }

func (s *SGD) settings() engine.Settings { return settingsOf(rule.SGD, s) }
