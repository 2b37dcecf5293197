package kernel

import (
	"math"

	"github.com/simdop/simdop/adam/internal/rule"
)

// Coefs holds the coefficients of one step, for both types of arithmetic.
type Coefs struct {
	F32 rule.Coefs[float32]
	F64 rule.Coefs[float64]

	// A gradient scale that is too small for a type is split: gradients are first
	// multiplied by 2^shift. That takes a scale below 1e-38, so only Go does it.
	shift32, shift64 int
}

// Set prepares c for step number count, from 1, on gradients that count as
// multiplied by scale. flags may hold ZeroGrad and Prefetch.
func (c *Coefs) Set(r *rule.Rule, h rule.Hyper, count int64, scale Scale, flags rule.Flags) {
	c.shift32 = prepare(&r.F32, &c.F32, h, count, scale, flags)
	c.shift64 = prepare(&r.F64, &c.F64, h, count, scale, flags)
}

func prepare[T rule.Float](f *rule.Formula[T], c *rule.Coefs[T], h rule.Hyper, count int64, scale Scale, flags rule.Flags) (shift int) {
	factor := math.Ldexp(scale.Factor, scale.Exponent)
	if minNormal, _ := rule.Floors[T](); factor < minNormal {
		factor, shift = math.Frexp(scale.Factor)
		shift += scale.Exponent
	}
	c.Flags = 0
	f.Prepare(c, h, count, factor)
	c.Flags |= flags
	return shift
}

// A Scale is the positive number Factor * 2^Exponent. Clipping a huge norm to a
// tiny one takes a factor that no float64 holds.
type Scale struct {
	Factor   float64
	Exponent int
}

// Times returns s * numerator / denominator, rounded as s * (numerator / denominator).
func (s Scale) Times(numerator, denominator float64) Scale {
	n, up := math.Frexp(numerator)
	d, down := math.Frexp(denominator)
	return Scale{s.Factor * (n / d), s.Exponent + up - down}
}
