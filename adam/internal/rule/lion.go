package rule

// Lion moves each weight by the learning rate, against the sign of a blend of its
// moment and its gradient.
var Lion = &Rule{
	Name:      "lion",
	State:     []Array{{Role: FirstMoment, Suffix: ".exp_avg"}},
	Uncounted: true,

	Hyperparameters: []Hyperparameter{learningRate, beta1, beta2, weightDecay},

	F32: Formula[float32]{Prepare: prepareLion[float32], Accumulate: stepLion[float32]},
	F64: Formula[float64]{Prepare: prepareLion[float64], Accumulate: stepLion[float64]},
}

// LionFactors are the constants of one step.
type LionFactors[T Float] struct {
	GradFloor, GradScale T // a smaller gradient would add a subnormal number to the blend or the moment
	Beta1, OneMinusBeta1 T
	Beta2, OneMinusBeta2 T
	MFloor, OverMFloor   T
	LR, Decay            T
}

func prepareLion[T Float](c *Coefs[T], h *Hyper, _ int64, scale float64) {
	minNormal, minFirstMoment := Floors[T]()
	lr := h.Number("LR")
	beta1, beta2 := h.Number("Beta1"), h.Number("Beta2")
	*factors[LionFactors[T]](c) = LionFactors[T]{
		GradFloor: T(minNormal / scale / (1 - max(beta1, beta2))), GradScale: T(scale),
		Beta1: T(beta1), OneMinusBeta1: T(1 - beta1),
		Beta2: T(beta2), OneMinusBeta2: T(1 - beta2),
		MFloor: T(minFirstMoment), OverMFloor: T(1 / minFirstMoment),
		LR: T(lr), Decay: T(1 - float64(lr*h.Number("WeightDecay"))),
	}
}

func stepLion[T Float](c *Coefs[T], t Tile[T]) {
	f := factors[LionFactors[T]](c)
	p, m := t[Value], t[FirstMoment]
	for i, g := range t[Grad] {
		g = T(flush(g, f.GradFloor) * f.GradScale)
		blend := flush(T(m[i]*f.Beta1)+T(g*f.OneMinusBeta1), f.MFloor)
		m[i] = flush(T(m[i]*f.Beta2)+T(g*f.OneMinusBeta2), f.MFloor)
		// blend is 0, NaN, or at least MFloor in size, so clamping blend/MFloor gives its sign.
		sign := max(-1, min(1, blend*f.OverMFloor))
		p[i] = T(p[i]*f.Decay) - T(sign*f.LR)
	}
}
