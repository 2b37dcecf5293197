package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Adagrad is the [Rule] of torch.optim.Adagrad. It keeps one sum for each weight:
//
//	g = g + WeightDecay·p
//	s = s + g²
//	p = p - LR/(1 + (t-1)·LRDecay) · g / (sqrt(s) + Eps)
//
// t is the parameter's step count, from 1. Maximize negates g first. LR, LRDecay and
// WeightDecay are at least 0, and Eps is at least 1e-16.
// DeepSpeed's Adagrad differs: it leaves the decay out of the last line's g.
type Adagrad struct {
	_                    struct{}
	LR, Eps, WeightDecay float64
	Maximize             bool
	LRDecay              float64
}

// DefaultAdagrad returns the defaults of torch.optim.Adagrad: LR 1e-2 and Eps 1e-10.
func DefaultAdagrad() Adagrad { return Adagrad{LR: 1e-2, Eps: 1e-10} }

func (a *Adagrad) settings() engine.Settings { return settingsOf(rule.Adagrad, a) }
