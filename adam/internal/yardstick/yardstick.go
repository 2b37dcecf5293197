// Package yardstick holds the two loops that benchmarks measure a step against:
// what one would write by hand, and what memory allows.
package yardstick

import (
	"math"
	"math/rand/v2"

	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// Fill fills x with seeded numbers between -scale and scale, writing every page.
func Fill(x []float32, scale float32) {
	r := rand.New(rand.NewPCG(1, uint64(math.Float32bits(scale))))
	n := min(len(x), 1<<16)
	for i := range n {
		x[i] = (2*r.Float32() - 1) * scale
	}
	for ; n < len(x); n *= 2 {
		copy(x[n:], x[:n])
	}
}

// Moments returns two arrays of n zeros, which are placed as the optimizer's are.
func Moments(n int) (m, v []float32) {
	return store.NewArray[float32](n, rule.FirstMoment), store.NewArray[float32](n, rule.SecondMoment)
}

// PlainAdamW is step number step of AdamW with PyTorch's defaults, as a plain Go
// loop on one thread.
func PlainAdamW(p, g, m, v []float32, step int, gradScale float32) {
	const lr, beta1, beta2, eps, decay = 1e-3, 0.9, 0.999, 1e-8, 1e-2
	stepSize := float32(lr / (1 - math.Pow(beta1, float64(step))))
	invRoot := float32(1 / math.Sqrt(1-math.Pow(beta2, float64(step))))
	g, m, v = g[:len(p)], m[:len(p)], v[:len(p)]
	for i := range p {
		grad := g[i] * gradScale
		mi, vi := beta1*m[i]+(1-beta1)*grad, beta2*v[i]+(1-beta2)*grad*grad
		denominator := float32(math.Sqrt(float64(vi)))*invRoot + eps
		p[i], m[i], v[i] = p[i]*(1-lr*decay)-stepSize*mi/denominator, mi, vi
	}
}
