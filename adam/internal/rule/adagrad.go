package rule

import (
	"cmp"
	"math"
)

// Adagrad divides each gradient by the root of the sum of all its squares so far.
var Adagrad = &Rule{
	Name:  "adagrad",
	State: []Buffer{{Role: SecondMoment, Suffix: ".sum"}},
	Validate: func(h Hyper) error {
		return cmp.Or(inRange("LR", h.LR, 0, maxSetting), inRange("Eps", h.Eps, minEps, maxSetting), inRange("WeightDecay", h.WeightDecay, 0, maxSetting))
	},
	F32: Formula[float32]{prepareAdagrad[float32], accumulateAdagrad[float32], descendAdagrad[float32]},
	F64: Formula[float64]{prepareAdagrad[float64], accumulateAdagrad[float64], descendAdagrad[float64]},
}

// AdagradFactors are the constants of one step.
type AdagradFactors[T Float] struct {
	GradFloor, GradScale T // a smaller gradient would be subnormal once scaled
	L2                   T // with the flag Adjust
	RootFloor, SumFloor  T // the smallest scaled gradient with a normal square, and that square
	StepFloor            T // the smallest that moves a weight; a square that is lost is small beside any Eps
	Eps, LR              T
}

func prepareAdagrad[T Float](c *Coefs[T], h Hyper, _ int64, scale float64) {
	minNormal, minFirstMoment := Floors[T]()
	if h.WeightDecay != 0 {
		c.Flags = Adjust
	}
	*factors[AdagradFactors[T]](c) = AdagradFactors[T]{
		GradFloor: T(minNormal / scale), GradScale: T(scale), L2: T(h.WeightDecay),
		RootFloor: T(math.Sqrt(minNormal)), SumFloor: T(minNormal),
		StepFloor: T(minFirstMoment),
		Eps:       T(h.Eps), LR: T(h.LR),
	}
}

// grad returns the scaled gradient with its weight decay.
func (f *AdagradFactors[T]) grad(flags Flags, p, g T) T {
	g = T(flush(g, f.GradFloor) * f.GradScale)
	if flags&Adjust != 0 {
		g += T(p * f.L2)
	}
	return g
}

func accumulateAdagrad[T Float](c *Coefs[T], t Tile[T]) {
	f, p, sum := factors[AdagradFactors[T]](c), t[Value], t[SecondMoment]
	for i, g := range t[Grad] {
		g = flush(f.grad(c.Flags, p[i], g), f.RootFloor)
		sum[i] = flushPositive(sum[i]+T(g*g), f.SumFloor)
	}
}

func descendAdagrad[T Float](c *Coefs[T], t Tile[T]) {
	f, p, sum := factors[AdagradFactors[T]](c), t[Value], t[SecondMoment]
	for i, g := range t[Grad] {
		g = flush(f.grad(c.Flags, p[i], g), f.StepFloor)
		p[i] -= T(g / (sqrt(sum[i]) + f.Eps) * f.LR)
	}
}
