package adam_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// fillAtRandom fills x with seeded numbers between -scale and scale, writing every page.
func fillAtRandom(x []float32, scale float32) {
	r := rand.New(rand.NewPCG(1, uint64(math.Float32bits(scale))))
	n := min(len(x), 1<<16)
	for i := range n {
		x[i] = (2*r.Float32() - 1) * scale
	}
	for ; n < len(x); n *= 2 {
		copy(x[n:], x[:n])
	}
}

// plainStepper returns a step of AdamW with PyTorch's defaults, as one would write it by hand. Its moments are
// placed as the optimizer's are.
func plainStepper(p, g []float32) func() {
	const lr, beta1, beta2, eps, decay = 1e-3, 0.9, 0.999, 1e-8, 1e-2
	first := store.NewArray[float32](len(p), rule.FirstMoment)
	second := store.NewArray[float32](len(p), rule.SecondMoment)
	step := 0.0
	return func() {
		step++
		stepSize := float32(lr / (1 - math.Pow(beta1, step)))
		overRoot := float32(1 / math.Sqrt(1-math.Pow(beta2, step)))
		p, g, m, v := p, g[:len(p)], first[:len(p)], second[:len(p)]
		for i, grad := range g {
			mi := beta1*m[i] + (1-beta1)*grad
			vi := beta2*v[i] + (1-beta2)*grad*grad
			denominator := float32(math.Sqrt(float64(vi)))*overRoot + eps
			p[i] = p[i]*(1-lr*decay) - stepSize*mi/denominator
			m[i], v[i] = mi, vi
		}
	}
}

// BenchmarkAgainstPlain reports the time of a plain Go loop over that of a step, in turn on the same values.
// The step of 1M pays to wake its threads.
func BenchmarkAgainstPlain(b *testing.B) {
	for _, n := range []int{32 << 10, 1 << 20} {
		for _, target := range allTargets {
			b.Run(fmt.Sprint(n>>10, "K/", target), func(b *testing.B) {
				skipUnlessUsable(b, target)
				p := &adam.Param[float32]{Value: filled[float32](n, 1), Grad: filled[float32](n, 0.01)}
				o := newOptimizer(b, adam.Options{Target: target}, new(adam.DefaultAdamWConfig()), p)
				b.ReportMetric(inTurn(b, func() { mustStep(b, o) }, plainStepper(p.Value, p.Grad))[1], "plain/ours")
			})
		}
	}
}
