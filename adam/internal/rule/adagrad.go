package rule

import "math"

// Adagrad divides each gradient by the root of the sum of all its squares so far.
var Adagrad = &Rule{
	Name:  "adagrad",
	State: []Array{{Role: SecondMoment, Suffix: ".sum"}},

	Hyperparameters: []Hyperparameter{
		learningRate, epsilon, weightDecay, maximize,
		{Name: "LRDecay", Key: "lr_decay", Below: maxSetting},
	},

	F32: Formula[float32]{prepareAdagrad[float32], accumulateAdagrad[float32], descendAdagrad[float32]},
	F64: Formula[float64]{prepareAdagrad[float64], accumulateAdagrad[float64], descendAdagrad[float64]},
}

// Adagrad's flags.
const (
	AdagradScale Flags = 1 << iota // scale the gradient
	AdagradDecay                   // with AdagradScale: add L2 weight decay to it
)

// AdagradFactors are the constants of one step.
type AdagradFactors[T Float] struct {
	GradFloor, GradScale T // with the flag AdagradScale; a smaller gradient would be subnormal once scaled
	L2                   T // with the flag AdagradDecay
	RootFloor, SumFloor  T // the smallest scaled gradient with a normal square, and that square
	StepFloor            T // the smallest gradient that moves a weight; below RootFloor, Eps outweighs the lost square
	Eps, LR              T
}

func prepareAdagrad[T Float](c *Coefs[T], h *Hyper, count int64, scale float64) {
	minNormal, minFirstMoment := Floors[T]()
	signedScale := h.signed(scale)
	lr := h.Number("LR") / (1 + float64(float64(count-1)*h.Number("LRDecay")))
	l2 := h.Number("WeightDecay")
	if signedScale != 1 || l2 != 0 {
		c.Flags |= AdagradScale
	}
	if l2 != 0 {
		c.Flags |= AdagradDecay
	}
	*factors[AdagradFactors[T]](c) = AdagradFactors[T]{
		GradFloor: T(minNormal / scale), GradScale: T(signedScale), L2: T(l2),
		RootFloor: T(math.Sqrt(minNormal)), SumFloor: T(minNormal),
		StepFloor: T(minFirstMoment),
		Eps:       T(h.Number("Eps")), LR: T(lr),
	}
}

// grad returns the scaled gradient with its weight decay.
func (f *AdagradFactors[T]) grad(flags Flags, p, g T) T {
	if flags&AdagradScale != 0 {
		g = T(flush(g, f.GradFloor) * f.GradScale)
	}
	if flags&AdagradDecay != 0 {
		g += T(p * f.L2)
	}
	return g
}

func accumulateAdagrad[T Float](c *Coefs[T], t Tile[T]) {
	f := factors[AdagradFactors[T]](c)
	p, sum := t[Value], t[SecondMoment]
	for i, g := range t[Grad] {
		g = flush(f.grad(c.Flags, p[i], g), f.RootFloor)
		sum[i] = flushPositive(sum[i]+T(g*g), f.SumFloor)
	}
}

func descendAdagrad[T Float](c *Coefs[T], t Tile[T]) {
	f := factors[AdagradFactors[T]](c)
	p, sum := t[Value], t[SecondMoment]
	for i, g := range t[Grad] {
		g = flush(f.grad(c.Flags, p[i], g), f.StepFloor)
		p[i] -= T(g / (sqrt(sum[i]) + f.Eps) * f.LR)
	}
}
