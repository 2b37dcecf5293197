package rule

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// Adam is also AdamW and AMSGrad.
var Adam = &Rule{
	Name: "adam",
	State: []Buffer{
		{Role: FirstMoment, Suffix: ".exp_avg"},
		{Role: SecondMoment, Suffix: ".exp_avg_sq"},
		{Role: MaxSecondMoment, Suffix: ".max_exp_avg_sq", Flag: AMSGrad, Option: "AMSGrad"},
	},
	Validate: func(h Hyper) error {
		return cmp.Or(inRange("LR", h.LR, 0, maxSetting), inRange("Beta1", h.Beta1, 0, 1), inRange("Beta2", h.Beta2, 0, 1),
			inRange("Eps", h.Eps, minEps, maxSetting), inRange("WeightDecay", h.WeightDecay, 0, maxSetting))
	},
	Packs: packsAdam,
	F32:   Formula[float32]{prepareAdam[float32], accumulateAdam[float32], descendAdam[float32]},
	F64:   Formula[float64]{prepareAdam[float64], accumulateAdam[float64], descendAdam[float64]},
}

func packsAdam(h Hyper, ratio, floor float64) error {
	// By the Cauchy-Schwarz inequality, no gradients take m over the root of v past this.
	// It is NaN where there is no bound.
	bound := (1 - h.Beta1) / math.Sqrt((1-h.Beta2)*(1-h.Beta1*h.Beta1/h.Beta2))
	switch {
	case h.AMSGrad:
		return errors.New("AMSGrad's maximum has no room in Packed moments; use BFloat16 or Full")
	case h.Beta1 > 0 && !(bound <= ratio && h.Beta2 > 0):
		return fmt.Errorf("with Beta1 %v and Beta2 %v the first moment can pass %v times the root of the second, which Packed moments cannot hold; use BFloat16 or Full",
			h.Beta1, h.Beta2, ratio)
	case h.Eps < floor:
		return fmt.Errorf("%s is %v; Packed moments lose gradients below %v, so it must be at least that", "Eps", h.Eps, floor)
	}
	return nil
}

// AdamFactors are the constants of one step.
//
// Each floor on a gradient is the smallest that is worth the multiplication after
// it: a smaller one would add a subnormal number to that moment.
type AdamFactors[T Float] struct {
	GradFloor, GradScale, L2     T // with the flag Adjust
	KeepBelow                    T // with the flag DropLost
	GradFloorM, OneMinusBeta1    T // without Adjust, times the gradient's scale
	GradFloorV, OneMinusBeta2    T // and times its square
	Beta1, MFloor, Beta2, VFloor T
	Eps, StepSize                T // with bias correction folded in
	Decay                        T
}

func prepareAdam[T Float](c *Coefs[T], h Hyper, count int64, scale float64) {
	minNormal, minFirstMoment := Floors[T]()
	signedScale, l2, decay := scale, h.WeightDecay, 1.0
	if h.Maximize {
		signedScale = -scale
	}
	if h.Decoupled {
		l2, decay = 0, 1-float64(h.LR*h.WeightDecay)
	}

	// A gradient that is lost to the second moment is divided by Eps alone, which
	// lengthens the step. Once the lost root is as large as Eps, that doubles it, and
	// no step at all is the smaller error. A steady gradient of keepBelow has such a root.
	root := math.Sqrt(1 - power(h.Beta2, count))
	eps, stepSize, keepBelow := h.Eps, h.LR, h.Eps/root
	if !h.NoBiasCorrection {
		// PyTorch's lr/bias1 * m / (sqrt(v)/root + eps), with both sides of the
		// fraction multiplied by root, which saves a division per element.
		eps = h.Eps * root
		stepSize = h.LR * root / (1 - power(h.Beta1, count))
		keepBelow = h.Eps
	}
	largestLost := math.Sqrt(minNormal) / math.Sqrt(1-h.Beta2)
	dropsLost := largestLost > keepBelow

	// Sign, unscaling and clipping are free when folded into the moments' factors,
	// unless something must follow them or their square leaves float32's range.
	forM, forV := 1-h.Beta1, 1-h.Beta2
	c.Flags = h.Flags()
	if l2 == 0 && !dropsLost && scale >= 0x1p-32 && scale <= 0x1p32 {
		forM, forV = forM*signedScale, forV*scale*scale
	} else {
		c.Flags |= Adjust
	}

	floorM, floorV := minNormal/math.Abs(forM), math.Sqrt(minNormal)/math.Sqrt(forV)
	if dropsLost {
		c.Flags |= DropLost
		// The margin keeps a second moment from decaying to zero while bias
		// correction still magnifies it.
		floorV *= 1.01
	}
	*factors[AdamFactors[T]](c) = AdamFactors[T]{
		GradFloor: T(minNormal / scale / math.Abs(forM)), GradScale: T(signedScale), L2: T(l2),
		KeepBelow:  T(keepBelow),
		GradFloorM: T(floorM), OneMinusBeta1: T(forM),
		GradFloorV: T(floorV), OneMinusBeta2: T(forV),
		Beta1: T(h.Beta1), MFloor: T(minFirstMoment), Beta2: T(h.Beta2), VFloor: T(minNormal),
		Eps: T(eps), StepSize: T(stepSize), Decay: T(decay),
	}
}

func accumulateAdam[T Float](c *Coefs[T], t Tile[T]) {
	f, m, v := factors[AdamFactors[T]](c), t[FirstMoment], t[SecondMoment]
	for i, g := range t[Grad] {
		if c.Flags&Adjust != 0 {
			g = T(flush(g, f.GradFloor)*f.GradScale) + T(t[Value][i]*f.L2)
		}
		if c.Flags&DropLost != 0 && abs(g) >= f.KeepBelow {
			g = flush(g, f.GradFloorV)
		}
		m[i] = flush(T(m[i]*f.Beta1)+T(flush(g, f.GradFloorM)*f.OneMinusBeta1), f.MFloor)
		g = flush(g, f.GradFloorV)
		v[i] = flushPositive(T(v[i]*f.Beta2)+T(T(g*f.OneMinusBeta2)*g), f.VFloor)
	}
	for i, before := range t[MaxSecondMoment] {
		if t[MaxSecondMoment][i] = v[i]; flushPositive(before, f.VFloor) > v[i] {
			t[MaxSecondMoment][i] = before
		}
	}
}

func descendAdam[T Float](c *Coefs[T], t Tile[T]) {
	f, p, m, v := factors[AdamFactors[T]](c), t[Value], t[FirstMoment], t[SecondMoment]
	if c.Flags&AMSGrad != 0 {
		v = t[MaxSecondMoment]
	}
	for i := range p {
		p[i] = T(p[i]*f.Decay) - T(m[i]/(sqrt(v[i])+f.Eps)*f.StepSize)
	}
}

// power returns x^n for x in [0, 1), or 0 once that is too small to change
// 1 - x^n. Unlike math.Pow, it is the same code on every architecture.
func power(x float64, n int64) float64 {
	result := 1.0
	for ; n > 0; n >>= 1 {
		if x < 0x1p-60 {
			return 0
		}
		if n&1 == 1 {
			result = float64(result * x)
		}
		x *= x
	}
	return result
}
