package kernel

import "math"

// What is smaller than these counts as zero, so that no subnormal number, which
// some CPUs take a hundred cycles over, stays in the state. A first moment's
// floor leaves room to divide it and to multiply it by a learning rate.
const (
	MinNormal32, MomentFloor32 = 0x1p-126, 0x1p-100
	MinNormal64, MomentFloor64 = 0x1p-1022, 0x1p-960
)

// Flags choose the optional parts of a step.
type Flags uint32

// The flags.
const (
	L2       Flags = 1 << iota // add weight decay to the gradient
	AMSGrad                    // divide by the largest second moment so far
	ZeroGrad                   // clear the gradient once it is read
)

// Factors are the constants of one step, in the type of its arithmetic.
type Factors[T float32 | float64] struct {
	GradFloor     T // a stored gradient below this cannot change a moment
	GradScale     T // sign, unscaling and clipping
	L2, Decay     T
	Beta1, Rest1  T // Rest is 1 - Beta
	Beta2, Rest2  T
	ShareFloor    T // a gradient below this has a subnormal share of the second moment
	MFloor        T
	VFloor        T
	Eps, StepSize T // with bias correction folded in
}

// Coefs is all that a step needs of the hyperparameters and the step count.
type Coefs struct {
	Flags Flags
	F32   Factors[float32]
	F64   Factors[float64]
}

// Hyper holds valid hyperparameters.
type Hyper struct {
	LR, Beta1, Beta2, Eps, WeightDecay             float64
	Decoupled, AMSGrad, Maximize, NoBiasCorrection bool
}

// Set prepares c for step number step, counted from 1, on gradients that count
// as multiplied by gradScale.
//
// Here and below, a conversion around a product keeps the compiler from fusing
// it with an addition, as it would on arm64 and under GOAMD64=v3.
func (c *Coefs) Set(h *Hyper, step int64, gradScale float64, zeroGrad bool) {
	f := Factors[float64]{
		GradScale: gradScale, Decay: 1,
		Beta1: h.Beta1, Rest1: 1 - h.Beta1,
		Beta2: h.Beta2, Rest2: 1 - h.Beta2,
		Eps: h.Eps, StepSize: h.LR,
	}
	c.Flags = 0
	if h.Maximize {
		f.GradScale = -gradScale
	}
	if h.Decoupled {
		f.Decay = 1 - float64(h.LR*h.WeightDecay)
	} else if h.WeightDecay != 0 {
		f.L2 = h.WeightDecay
		c.Flags |= L2
	}
	if h.AMSGrad {
		c.Flags |= AMSGrad
	}
	if zeroGrad {
		c.Flags |= ZeroGrad
	}
	if !h.NoBiasCorrection {
		// PyTorch's lr/bias1 * m / (sqrt(v)/root + eps), with both sides of the
		// fraction multiplied by root, which saves a division per element.
		root := math.Sqrt(1 - power(h.Beta2, step))
		f.Eps = h.Eps * root
		f.StepSize = h.LR * root / (1 - power(h.Beta1, step))
	}
	c.F32 = withFloors[float32](&f, MinNormal32, MomentFloor32)
	c.F64 = withFloors[float64](&f, MinNormal64, MomentFloor64)
}

func withFloors[T float32 | float64](f *Factors[float64], minNormal, momentFloor float64) Factors[T] {
	return Factors[T]{
		GradFloor: T(minNormal / (math.Abs(f.GradScale) * f.Rest1)),
		GradScale: T(f.GradScale),
		L2:        T(f.L2), Decay: T(f.Decay),
		Beta1: T(f.Beta1), Rest1: T(f.Rest1),
		Beta2: T(f.Beta2), Rest2: T(f.Rest2),
		ShareFloor: T(math.Sqrt(minNormal / f.Rest2)),
		MFloor:     T(momentFloor), VFloor: T(minNormal),
		Eps: T(f.Eps), StepSize: T(f.StepSize),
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
