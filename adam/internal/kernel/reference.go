package kernel

import (
	"math"
	"unsafe"
)

// moments and descend are the formula. The order of their operations is the
// contract that every target keeps; _asm/formula.go follows it line by line.

func (c *Factors[T]) moments(flags Flags, p, g, m, v T) (T, T) {
	if flags&Adjust != 0 {
		g = T(flush(g, c.GradFloor)*c.GradScale) + T(p*c.L2)
	}
	pull := T(flush(g, c.PullFloor) * c.Pull)
	g = flush(g, c.ShareFloor)
	share := T(T(g*c.Share) * g)
	return flush(T(m*c.Beta1)+pull, c.MFloor), flushPositive(T(v*c.Beta2)+share, c.VFloor)
}

// most is the second moment that AMSGrad keeps.
func (c *Factors[T]) most(vmax, v T) T {
	if vmax = flushPositive(vmax, c.VFloor); vmax > v {
		return vmax
	}
	return v
}

// descend takes the moments as they were stored.
func (c *Factors[T]) descend(p, m, v T) T {
	// A float64 square root rounded again is the correctly rounded float32 one.
	ratio := m / (T(math.Sqrt(float64(v))) + c.Eps)
	return T(p*c.Decay) - T(ratio*c.StepSize)
}

// shifted returns g * 2^shift.
func shifted[T float32 | float64](g T, shift int) T {
	if shift == 0 {
		return g
	}
	return T(math.Ldexp(float64(g), shift))
}

// flush returns 0 if x is smaller than floor in magnitude. A NaN passes.
func flush[T float32 | float64](x, floor T) T {
	if math.Abs(float64(x)) < float64(floor) {
		return 0
	}
	return x
}

// flushPositive is flush for what is never negative.
func flushPositive[T float32 | float64](x, floor T) T {
	if x < floor {
		return 0
	}
	return x
}

func (l Layout) referenceStep(a *Args, lo, hi int) {
	switch {
	case l.Value == Float64:
		a.Coefs.F64.stepFull(a, a.Coefs.shift64, lo, hi)
	case l.Value == Float32 && l.Moments == Float32:
		a.Coefs.F32.stepFull(a, a.Coefs.shift32, lo, hi)
	default:
		l.stepMixed(a, lo, hi)
	}
	if a.Coefs.Flags&ZeroGrad != 0 {
		clear(l.Value.Bytes(a.Grad, lo, hi))
	}
}

// stepFull is the step where everything is stored as T.
func (c *Factors[T]) stepFull(a *Args, shift, lo, hi int) {
	flags := a.Coefs.Flags
	p, g, m, v := view[T](a.Value, lo, hi), view[T](a.Grad, lo, hi), view[T](a.M, lo, hi), view[T](a.V, lo, hi)
	divisor := v
	if flags&AMSGrad != 0 {
		divisor = view[T](a.VMax, lo, hi)
	}
	for i := range p {
		m[i], v[i] = c.moments(flags, p[i], shifted(g[i], shift), m[i], v[i])
		if flags&AMSGrad != 0 {
			divisor[i] = c.most(divisor[i], v[i])
		}
		p[i] = c.descend(p[i], m[i], divisor[i])
	}
}

// stepMixed is the step where something is stored in 16 bits.
func (l Layout) stepMixed(a *Args, lo, hi int) {
	c, flags := &a.Coefs.F32, a.Coefs.Flags
	for i := lo; i < hi; i++ {
		moment := func(buffer unsafe.Pointer) float32 { return float32(l.Moments.Load(buffer, i)) }
		p, r, divisor := l.loadValue(a, i), noise(a.Key, i), a.V
		g := shifted(float32(l.Value.Load(a.Grad, i)), a.Coefs.shift32)
		m, v := c.moments(flags, p, g, moment(a.M), moment(a.V))
		store(l.Moments, a.M, i, m, r>>16)
		store(l.Moments, a.V, i, v, r)
		if flags&AMSGrad != 0 {
			divisor = a.VMax
			store(l.Moments, a.VMax, i, c.most(moment(a.VMax), v), r) // v's noise, so that it never ends below v
		}
		p = c.descend(p, moment(a.M), moment(divisor))
		if l.Master {
			*at[float32](a.Master, i) = p
			l.Value.Store(a.Value, i, float64(p))
		} else {
			store(l.Value, a.Value, i, p, scramble(r)>>16)
		}
	}
}

// loadValue returns the master copy of element i, unless the value is not its
// rounded form: then the caller has changed the value, which wins. By the same
// rule, a master of zeros fills itself at its first step.
func (l Layout) loadValue(a *Args, i int) float32 {
	if l.Master {
		master := *at[float32](a.Master, i)
		var rounded uint16
		l.Value.Store(unsafe.Pointer(&rounded), 0, float64(master))
		if rounded == *at[uint16](a.Value, i) {
			return master
		}
	}
	return float32(l.Value.Load(a.Value, i))
}

// store writes a float32 as it is, and a bfloat16 with the low 16 bits of noise.
func store(t Type, p unsafe.Pointer, i int, x float32, noise uint32) {
	if t == BFloat16 {
		*at[uint16](p, i) = roundStochastic(x, uint16(noise))
	} else {
		*at[float32](p, i) = x
	}
}

// SquareFloor is the smallest float64 with a normal square. Smaller gradients
// add nothing to the norm; no other type has any.
const SquareFloor = 0x1p-511

func (t Type) square(p unsafe.Pointer, i int) float64 {
	x := flush(t.Load(p, i), SquareFloor)
	return float64(x * x)
}

func (t Type) referenceSquares(grad unsafe.Pointer, lo, hi int) float64 {
	var sums [NormLanes]float64
	for i := range hi - lo {
		sums[i%NormLanes] += t.square(grad, lo+i)
	}
	for n := NormLanes / 2; n > 0; n /= 2 {
		for i := range n {
			sums[i] += sums[i+n]
		}
	}
	return sums[0]
}
