package rule

// SGD moves each weight against its gradient or, with momentum, against a decaying sum
// of its gradients.
var SGD = &Rule{
	Name:      "sgd",
	State:     []Array{{Role: FirstMoment, Suffix: ".momentum_buffer", Flag: SGDMomentum, Option: "Momentum", StartsAsGrad: true}},
	Uncounted: true,

	Hyperparameters: []Hyperparameter{
		learningRate,
		{Name: "Momentum", Key: "momentum", Below: 1},
		weightDecay,
		{Name: "Nesterov", Key: "nesterov", IsFlag: true},
		maximize,
		{Name: "Dampening", Key: "dampening", Below: aboveOne},
	},
	Check:     checkSGD,
	GradShare: gradShareOfSGD,

	F32: Formula[float32]{Prepare: prepareSGD[float32], Accumulate: stepSGD[float32]},
	F64: Formula[float64]{Prepare: prepareSGD[float64], Accumulate: stepSGD[float64]},
}

// SGD's flags.
const (
	SGDDecay    Flags = 1 << iota // add L2 weight decay to the scaled gradient
	SGDMomentum                   // keep a first moment, and step along it
	Nesterov                      // with SGDMomentum: step along the gradient plus the decayed moment
)

func checkSGD(h *Hyper) error {
	if h.Flag("Nesterov") && h.Number("Momentum") == 0 {
		return refuse("Nesterov", "Momentum", "with Nesterov, Momentum must be above 0")
	}
	if h.Flag("Nesterov") && h.Number("Dampening") != 0 {
		return refuse("Nesterov", "Dampening", "with Nesterov, Dampening must be 0")
	}
	return nil
}

// gradShareOfSGD is how much of the gradient a step adds to the moment. Where that is not all of
// it, the gradient has no other use, so dampening costs no operation of its own.
func gradShareOfSGD(h *Hyper) float64 {
	if h.MakesMoment || h.Number("Momentum") == 0 {
		return 1
	}
	return 1 - h.Number("Dampening")
}

// SGDFactors are the constants of one step. GradScale and L2 have the dampening folded in.
type SGDFactors[T Float] struct {
	GradFloor, GradScale T // a smaller gradient would be subnormal once scaled
	L2                   T // with the flag SGDDecay
	Momentum             T // with the flag SGDMomentum
	MFloor               T // of the moment, and of what LR multiplies
	LR                   T
}

func prepareSGD[T Float](c *Coefs[T], h *Hyper, _ int64, scale float64) {
	minNormal, minFirstMoment := Floors[T]()
	share := gradShareOfSGD(h)
	scale *= share
	signedScale := h.signed(scale)
	l2 := h.Number("WeightDecay")
	if l2 != 0 {
		c.Flags |= SGDDecay
	}
	if h.Flag("Nesterov") {
		c.Flags |= Nesterov
	}
	*factors[SGDFactors[T]](c) = SGDFactors[T]{
		GradFloor: T(minNormal / scale), GradScale: T(signedScale),
		L2:       T(l2 * share),
		Momentum: T(h.Number("Momentum")),
		MFloor:   T(minFirstMoment),
		LR:       T(h.Number("LR")),
	}
}

func stepSGD[T Float](c *Coefs[T], t Tile[T]) {
	f := factors[SGDFactors[T]](c)
	p, m := t[Value], t[FirstMoment]
	for i, g := range t[Grad] {
		g = T(flush(g, f.GradFloor) * f.GradScale)
		if c.Flags&SGDDecay != 0 {
			g += T(p[i] * f.L2)
		}
		direction := g
		if c.Flags&SGDMomentum != 0 {
			m[i] = flush(T(m[i]*f.Momentum)+g, f.MFloor)
			direction = m[i]
			if c.Flags&Nesterov != 0 {
				direction = T(m[i]*f.Momentum) + g
			}
		}
		p[i] -= T(flush(direction, f.MFloor) * f.LR)
	}
}
