package kernel

import (
	"math"
	"unsafe"
)

// update is the formula. The order of its operations is the contract that every
// target keeps; _asm/formula.go follows it line by line.
func update[T float32 | float64](c *Factors[T], flags Flags, value, grad, m1, m2, m2max []T) {
	for i, p := range value {
		g := T(flush(grad[i], c.GradFloor) * c.GradScale)
		if flags&L2 != 0 {
			g += T(p * c.L2)
		}

		m := flush(T(m1[i]*c.Beta1)+T(g*c.Rest1), c.MFloor)
		g = flush(g, c.ShareFloor)
		v := flushPositive(T(m2[i]*c.Beta2)+T(T(g*c.Rest2)*g), c.VFloor)
		m1[i], m2[i] = m, v
		if flags&AMSGrad != 0 {
			if most := flushPositive(m2max[i], c.VFloor); v < most {
				v = most
			}
			m2max[i] = v
		}

		// A float64 square root rounded again is the correctly rounded float32 one.
		ratio := m / (T(math.Sqrt(float64(v))) + c.Eps)
		value[i] = T(p*c.Decay) - T(ratio*c.StepSize)
	}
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
		updateInPlace(&a.Coefs.F64, a, lo, hi)
	case l.Value == Float32 && l.Moments == Float32:
		updateInPlace(&a.Coefs.F32, a, lo, hi)
	default:
		for i := lo; i < hi; i += batch {
			l.updateWidened(a, i, min(batch, hi-i))
		}
	}
	if a.Coefs.Flags&ZeroGrad != 0 {
		clear(l.Value.Bytes(a.Grad, lo, hi))
	}
}

func updateInPlace[T float32 | float64](c *Factors[T], a *Args, lo, hi int) {
	var vmax []T
	if a.Coefs.Flags&AMSGrad != 0 {
		vmax = view[T](a.VMax, lo, hi)
	}
	update(c, a.Coefs.Flags, view[T](a.Value, lo, hi), view[T](a.Grad, lo, hi), view[T](a.M, lo, hi), view[T](a.V, lo, hi), vmax)
}

const batch = 32

// updateWidened steps n elements, at most batch, through float32 copies.
func (l Layout) updateWidened(a *Args, lo, n int) {
	amsgrad := a.Coefs.Flags&AMSGrad != 0
	var p, g, m, v, vmax [batch]float32
	for j := range n {
		i := lo + j
		p[j], g[j] = l.loadValue(a, i), float32(l.Value.Load(a.Grad, i))
		m[j], v[j] = float32(l.Moments.Load(a.M, i)), float32(l.Moments.Load(a.V, i))
		if amsgrad {
			vmax[j] = float32(l.Moments.Load(a.VMax, i))
		}
	}
	update(&a.Coefs.F32, a.Coefs.Flags, p[:n], g[:], m[:], v[:], vmax[:])
	for j := range n {
		i := lo + j
		r := noise(a.Key, i)
		store(l.Moments, a.M, i, m[j], r>>16)
		store(l.Moments, a.V, i, v[j], r)
		if amsgrad {
			store(l.Moments, a.VMax, i, vmax[j], r) // v's noise, so that it never ends below v
		}
		if l.Master {
			*at[float32](a.Master, i) = p[j]
			l.Value.Store(a.Value, i, float64(p[j]))
		} else {
			store(l.Value, a.Value, i, p[j], scramble(r)>>16)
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
