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
	Adjust   Flags = 1 << iota // scale the gradient, and add L2 weight decay to it
	AMSGrad                    // divide by the largest second moment so far
	ZeroGrad                   // clear the gradient once it is read
	Prefetch                   // the buffers are too large for the cache; changes no result
)

// Factors are the constants of one step, in the type of its arithmetic.
//
// Each floor is the smallest number that is worth the multiplication after it:
// below GradFloor and PullFloor a gradient cannot change a first moment, and
// below ShareFloor its share of the second is subnormal. Beside a tiny Eps,
// PullFloor and ShareFloor are one higher floor.
type Factors[T float32 | float64] struct {
	GradFloor, GradScale, L2 T // with the flag Adjust
	PullFloor, Pull          T // of the gradient on the first moment
	ShareFloor, Share        T // of its square in the second
	Beta1, MFloor            T
	Beta2, VFloor            T
	Eps, StepSize            T // with bias correction folded in
	Decay                    T
}

// Coefs is all that a step needs of the hyperparameters and the step count.
type Coefs struct {
	Flags Flags
	F32   Factors[float32]
	F64   Factors[float64]

	// A gradient scale that is too small for a type is split: gradients are first
	// multiplied by 2^shift. That takes a scale below 1e-38, so only Go does it.
	shift32, shift64 int
}

func (c *Coefs) shift(compute Type) int {
	if compute == Float64 {
		return c.shift64
	}
	return c.shift32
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

// split returns s as factor * 2^shift, with a shift of 0 unless s is below minNormal.
func (s Scale) split(minNormal float64) (factor float64, shift int) {
	if whole := math.Ldexp(s.Factor, s.Exponent); whole >= minNormal {
		return whole, 0
	}
	factor, shift = math.Frexp(s.Factor)
	return factor, shift + s.Exponent
}

// Hyper holds valid hyperparameters.
type Hyper struct {
	LR, Beta1, Beta2, Eps, WeightDecay             float64
	Decoupled, AMSGrad, Maximize, NoBiasCorrection bool
}

// Set prepares c for step number step, counted from 1, on gradients that count
// as multiplied by scale. flags may hold ZeroGrad and Prefetch.
//
// Here and below, a conversion around a product keeps the compiler from fusing
// it with an addition, as it would on arm64 and under GOAMD64=v3.
func (c *Coefs) Set(h *Hyper, step int64, scale Scale, flags Flags) {
	f := Factors[float64]{
		GradScale: 1, Decay: 1,
		Beta1: h.Beta1, Pull: 1 - h.Beta1,
		Beta2: h.Beta2, Share: 1 - h.Beta2,
		Eps: h.Eps, StepSize: h.LR,
	}
	if h.Maximize {
		f.GradScale = -1
	}
	if h.Decoupled {
		f.Decay = 1 - float64(h.LR*h.WeightDecay)
	} else {
		f.L2 = h.WeightDecay
	}
	// Sign, unscaling and clipping are free when folded into the moments' factors,
	// unless decay must be added after them or their square leaves float32's range.
	c.Flags = Adjust
	if whole := math.Ldexp(scale.Factor, scale.Exponent); f.L2 == 0 && whole >= 0x1p-32 && whole <= 0x1p32 {
		c.Flags, f.Pull, f.Share = 0, f.Pull*f.GradScale*whole, f.Share*whole*whole
	}
	if h.AMSGrad {
		c.Flags |= AMSGrad
	}
	c.Flags |= flags
	if !h.NoBiasCorrection {
		// PyTorch's lr/bias1 * m / (sqrt(v)/root + eps), with both sides of the
		// fraction multiplied by root, which saves a division per element.
		root := math.Sqrt(1 - power(h.Beta2, step))
		f.Eps = h.Eps * root
		f.StepSize = h.LR * root / (1 - power(h.Beta1, step))
	}
	c.shift32 = c.F32.round(&f, h, scale, MinNormal32, MomentFloor32)
	c.shift64 = c.F64.round(&f, h, scale, MinNormal64, MomentFloor64)
}

// round makes c from f, whose GradScale is only a sign, and adds the floors.
// It returns the power of two that c leaves out of scale.
func (c *Factors[T]) round(f *Factors[float64], h *Hyper, scale Scale, minNormal, momentFloor float64) (shift int) {
	factor, shift := scale.split(minNormal)
	pullFloor, shareFloor := minNormal/math.Abs(f.Pull), math.Sqrt(minNormal)/math.Sqrt(f.Share)
	// A gradient that reaches only the first moment is divided by Eps alone. Where
	// that would show in float32, it must reach both moments or neither. Doubling
	// the floor keeps the second moment from decaying to zero while bias correction
	// still magnifies it.
	if largestLost := math.Sqrt(minNormal) / math.Sqrt(1-h.Beta2); largestLost > h.Eps*0x1p-24 {
		shareFloor *= 2
		pullFloor = shareFloor
	}
	*c = Factors[T]{
		GradFloor: T(minNormal / factor / math.Abs(f.Pull)), GradScale: T(factor * f.GradScale), L2: T(f.L2),
		PullFloor: T(pullFloor), Pull: T(f.Pull),
		ShareFloor: T(shareFloor), Share: T(f.Share),
		Beta1: T(f.Beta1), MFloor: T(momentFloor),
		Beta2: T(f.Beta2), VFloor: T(minNormal),
		Eps: T(f.Eps), StepSize: T(f.StepSize),
		Decay: T(f.Decay),
	}
	return shift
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
