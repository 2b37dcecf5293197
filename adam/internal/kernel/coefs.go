package kernel

import (
	"math"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Coefs holds the coefficients of one step, in one of the two types of arithmetic.
type Coefs struct {
	F32 rule.Coefs[float32]
	F64 rule.Coefs[float64]

	flags rule.Flags
	// A gradient scale that is too small for the type is split: gradients are first
	// multiplied by 2^shift. That takes a scale below 1e-38, with any dampening, so only Go does it.
	shift int
}

// Set prepares c for step number count, from 1, on gradients that count as
// multiplied by scale. It then serves every plan with p's rule, arithmetic and moments.
// flags may hold ZeroGrad and Prefetch.
func (c *Coefs) Set(p Plan, h *rule.Hyper, count int64, scale Scale, flags rule.Flags) {
	if p.Compute() == format.Float64 {
		c.shift = prepare(&p.Rule.F64, &c.F64, h, count, scale)
		c.flags = c.F64.Flags | flags
	} else {
		c.F32.Packed = p.Moments.IsPair()
		c.shift = prepare(&p.Rule.F32, &c.F32, h, count, scale)
		c.flags = c.F32.Flags | flags
	}
}

func prepare[T rule.Float](f *rule.Formula[T], c *rule.Coefs[T], h *rule.Hyper, count int64, scale Scale) (shift int) {
	factor := math.Ldexp(scale.Factor, scale.Exponent)
	minNormal, _ := rule.Floors[T]()
	smallest := factor // of the scales that the rule may round to T
	if share := h.GradShare(); share > 0 {
		smallest *= share
	}
	if smallest < minNormal {
		factor, shift = math.Frexp(scale.Factor)
		shift += scale.Exponent
	}
	c.Flags = h.Flags()
	f.Prepare(c, h, count, factor)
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
