package adam

import "math"

// Config holds the hyperparameters. Start from [DefaultConfig] or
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

const (
	// Below minEps, a second moment that decays to zero would change a step by over 0.13%.
	minEps = 1e-16
	// maxSetting keeps every coefficient finite in float32, even a product of two.
	maxSetting = 1e18
)

func (c *Config) validate() error {
	for _, s := range [...]struct {
		name          string
		value, lo, hi float64
	}{
		{"LR", c.LR, 0, maxSetting},
		{"Beta1", c.Beta1, 0, 1},
		{"Beta2", c.Beta2, 0, 1},
		{"Eps", c.Eps, minEps, maxSetting},
		{"WeightDecay", c.WeightDecay, 0, maxSetting},
	} {
		if !(s.value >= s.lo && s.value < s.hi) {
			return errorf(ErrConfig, "%s is %v; it must be at least %v and below %v", s.name, s.value, s.lo, s.hi)
		}
	}
	return nil
}

func validateCount(steps int64) error {
	if steps < 0 || steps == math.MaxInt64 {
		return errorf(ErrConfig, "the step count is %d; it must be at least 0 and below 2^63-1", steps)
	}
	return nil
}
