package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Config holds Adam's hyperparameters. Start from [DefaultConfig] or
// [DefaultAdamWConfig]: the zero Config is not valid.
//
// LR and WeightDecay are at least 0, the betas are in [0, 1), and Eps is at
// least 1e-16.
type Config struct {
	LR, Beta1, Beta2, Eps, WeightDecay  float64
	Decoupled                           bool // AdamW: decay the weights, instead of adding the decay to the gradient
	AMSGrad, Maximize, NoBiasCorrection bool
}

// DefaultConfig returns the defaults of torch.optim.Adam.
func DefaultConfig() Config {
	return Config{LR: 1e-3, Beta1: 0.9, Beta2: 0.999, Eps: 1e-8}
}

// DefaultAdamWConfig returns the defaults of torch.optim.AdamW.
func DefaultAdamWConfig() Config {
	c := DefaultConfig()
	c.WeightDecay, c.Decoupled = 1e-2, true
	return c
}

func (c *Config) settings() engine.Settings { return settingsOf(rule.Adam, c) }
