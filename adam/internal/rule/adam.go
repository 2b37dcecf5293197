package rule

import (
	"math"

	"github.com/simdop/simdop/adam/internal/format"
)

// Adam is also AdamW and AMSGrad.
var Adam = &Rule{
	Name: "adam",
	State: []Array{
		{Role: FirstMoment, Suffix: ".exp_avg"},
		{Role: SecondMoment, Suffix: ".exp_avg_sq"},
		{Role: MaxSecondMoment, Suffix: ".max_exp_avg_sq", Flag: AMSGrad, Option: "AMSGrad"},
	},
	Hyperparameters: []Hyperparameter{
		learningRate, beta1, beta2, epsilon, weightDecay,
		{Name: "Decoupled", Key: "decoupled_weight_decay", IsFlag: true},
		{Name: "AMSGrad", Key: "amsgrad", IsFlag: true},
		maximize,
		{Name: "NoBiasCorrection", IsFlag: true},
	},
	Packs: packsAdam,
	F32:   Formula[float32]{prepareAdam[float32], accumulateAdam[float32], descendAdam[float32]},
	F64:   Formula[float64]{prepareAdam[float64], accumulateAdam[float64], descendAdam[float64]},
}

// Adam's flags.
const (
	AdamAdjust Flags = 1 << iota // scale the gradient by itself, and add L2 weight decay
	AMSGrad                      // divide by the largest second moment so far
	DropLost                     // with AdamAdjust: drop a gradient that outweighs Eps and is too small for the second moment
)

func packsAdam(h *Hyper) error {
	beta1, beta2 := h.Number("Beta1"), h.Number("Beta2")
	eps := h.Number("Eps")
	// By the Cauchy-Schwarz inequality, no gradients take m over the root of v past this.
	// It is NaN where there is no bound.
	bound := (1 - beta1) / math.Sqrt((1-beta2)*(1-beta1*beta1/beta2))
	fits := beta1 == 0 || beta2 > 0 && bound <= format.PairRatio
	switch {
	case h.Flag("AMSGrad"):
		return refuse("AMSGrad", "", "AMSGrad's maximum has no room in Packed moments; use BFloat16 or Full")
	case !fits:
		return refuse("Beta1", "Beta2", "with Beta1 %v and Beta2 %v the first moment can pass %v times the root of the second, which Packed moments cannot hold; use BFloat16 or Full",
			beta1, beta2, format.PairRatio)
	case eps < format.PairRoot:
		return refuse("Eps", "", "Eps is %v; Packed moments lose gradients below %v, so it must be at least that", eps, format.PairRoot)
	}
	return nil
}

// AdamFactors are the constants of one step.
//
// A gradient below GradFloorM or GradFloorV would add a subnormal number to that moment,
// so it adds nothing.
type AdamFactors[T Float] struct {
	GradFloor, GradScale, L2     T // with the flag AdamAdjust
	KeepBelow                    T // with the flag DropLost
	GradFloorM, OneMinusBeta1    T // without AdamAdjust, times the gradient's scale
	GradFloorV, OneMinusBeta2    T // and times its square
	Beta1, MFloor, Beta2, VFloor T
	Eps, StepSize                T // with bias correction folded in
	Decay                        T
}

func prepareAdam[T Float](c *Coefs[T], h *Hyper, count int64, scale float64) {
	minNormal, minFirstMoment := Floors[T]()
	lr := h.Number("LR")
	beta1, beta2 := h.Number("Beta1"), h.Number("Beta2")
	signedScale := h.signed(scale)
	l2 := h.Number("WeightDecay")
	decay := 1.0
	if h.Flag("Decoupled") {
		decay = 1 - float64(lr*l2)
		l2 = 0
	}

	// A gradient too small for the second moment is divided by Eps alone, which makes the
	// step too long. Once the root that it should have added is as large as Eps, the step is
	// doubled, and dropping the gradient is the smaller error. keepBelow is that size.
	root := math.Sqrt(1 - power(beta2, count))
	eps := h.Number("Eps")
	keepBelow := eps / root
	stepSize := lr
	if !h.Flag("NoBiasCorrection") {
		keepBelow = eps
		// PyTorch's lr/bias1 * m / (sqrt(v)/root + eps), with both sides of the
		// fraction multiplied by root, which saves a division per element.
		eps *= root
		stepSize = lr * root / (1 - power(beta1, count))
	}
	largestLost := math.Sqrt(minNormal) / math.Sqrt(1-beta2)
	dropsLost := largestLost > keepBelow

	// Sign, unscaling and clipping are free when folded into the moments' factors,
	// unless something must follow them or their square leaves float32's range. Packed moments
	// keep the sign of a zero, which would differ between targets under a negative factor.
	forM, forV := 1-beta1, 1-beta2
	fits := scale >= 0x1p-32 && scale <= 0x1p32
	keepsSign := !c.Packed || signedScale > 0
	if l2 == 0 && !dropsLost && fits && keepsSign {
		forM *= signedScale
		forV = forV * scale * scale
	} else {
		c.Flags |= AdamAdjust
	}

	gradFloor := minNormal / scale / math.Abs(forM)
	floorM := minNormal / math.Abs(forM)
	floorV := math.Sqrt(minNormal) / math.Sqrt(forV)
	if dropsLost {
		c.Flags |= DropLost
		// The margin keeps a second moment from decaying to zero while bias
		// correction still magnifies it.
		floorV *= 1.01
	}
	minM, minV := minFirstMoment, minNormal
	if c.Packed {
		forM *= format.PairUnit
		stepSize /= format.PairUnit
		// Packing keeps both moments far from subnormal numbers, so they need no floors of their
		// own. It would lose a gradient that is below either floor, so the higher serves for both.
		minM, minV = 0, 0
		floorV = max(floorV, minFirstMoment/math.Abs(forM))
		floorM = floorV
	}
	*factors[AdamFactors[T]](c) = AdamFactors[T]{
		GradFloor: T(gradFloor), GradScale: T(signedScale), L2: T(l2),
		KeepBelow:  T(keepBelow),
		GradFloorM: T(floorM), OneMinusBeta1: T(forM),
		GradFloorV: T(floorV), OneMinusBeta2: T(forV),
		Beta1: T(beta1), MFloor: T(minM), Beta2: T(beta2), VFloor: T(minV),
		Eps: T(eps), StepSize: T(stepSize), Decay: T(decay),
	}
}

func accumulateAdam[T Float](c *Coefs[T], t Tile[T]) {
	f := factors[AdamFactors[T]](c)
	m, v := t[FirstMoment], t[SecondMoment]
	for i, g := range t[Grad] {
		if c.Flags&AdamAdjust != 0 {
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
		if flushPositive(before, f.VFloor) > v[i] {
			continue
		}
		t[MaxSecondMoment][i] = v[i]
	}
}

func descendAdam[T Float](c *Coefs[T], t Tile[T]) {
	f := factors[AdamFactors[T]](c)
	p, m, v := t[Value], t[FirstMoment], t[SecondMoment]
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
