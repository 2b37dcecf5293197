package adam_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/simdop/simdop/adam"
)

// A quadratic is a loss of the mean of curvature·weight²/2, whose gradients come with noise.
type quadratic struct {
	curvature []float32
	noise     [][]float32 // by step
}

// newQuadratic has curvatures from 0.1 to 1, and noise from Student's t with three
// degrees of freedom, whose tails are heavy.
func newQuadratic(weights, steps int) quadratic {
	var q quadratic
	for i := range weights {
		q.curvature = append(q.curvature, float32(math.Pow(0.1, float64(i)/float64(weights))))
	}
	r := rand.New(rand.NewPCG(1, 1))
	for range steps {
		noise := make([]float32, weights)
		for i := range noise {
			x, y, z := r.NormFloat64(), r.NormFloat64(), r.NormFloat64()
			noise[i] = float32(r.NormFloat64() / math.Sqrt((x*x+y*y+z*z)/3))
		}
		q.noise = append(q.noise, noise)
	}
	return q
}

// finalLoss trains weights that start at 1, at a rate that falls in a line from cfg.LR to 0.
func (q quadratic) finalLoss(b *testing.B, moments adam.Precision, cfg adam.Config) float64 {
	p := uniform[float32]("w", len(q.curvature), 1, 0)
	o := newOptimizer(b, adam.Options{Moments: moments}, &cfg, p)
	firstLR := cfg.LR
	for step, noise := range q.noise {
		for i, weight := range p.Value {
			p.Grad[i] = float32(q.curvature[i]*weight) + noise[i]
		}
		cfg.LR = firstLR * (1 - float64(step)/float64(len(q.noise)))
		mustStep(b, o)
	}
	loss := 0.0
	for i, weight := range p.Value {
		loss += float64(q.curvature[i]*weight*weight) / 2
	}
	return loss / float64(len(p.Value))
}

// bestLoss is the least final loss over a range of rates, with the rate that gives it.
func (q quadratic) bestLoss(b *testing.B, moments adam.Precision, cfg adam.Config) (loss, rate float64) {
	const lowest, highest, spacing = 0.005, 0.1, 1.15
	loss = math.Inf(1)
	for cfg.LR = lowest; cfg.LR < highest; cfg.LR *= spacing {
		got := q.finalLoss(b, moments, cfg)
		if got < loss {
			loss, rate = got, cfg.LR
		}
	}
	if rate == lowest || rate*spacing >= highest {
		b.Fatalf("the best rate, %v, is at an end of the range", rate)
	}
	return loss, rate
}

// BenchmarkLearning reports what smaller moments add to the final loss. It is seeded, and times nothing.
func BenchmarkLearning(b *testing.B) {
	q := newQuadratic(8192, 2000)
	for _, beta1 := range []float64{0, 0.9, 0.95, 0.99} {
		b.Run(fmt.Sprint("Beta1=", beta1), func(b *testing.B) {
			cfg := withBetas(beta1, 0.999)
			for b.Loop() {
				full, rate := q.bestLoss(b, adam.Full, cfg)
				bfloat16, _ := q.bestLoss(b, adam.BFloat16, cfg)
				packed, _ := q.bestLoss(b, adam.Packed, cfg)
				b.ReportMetric(full, "Full-loss")
				b.ReportMetric(rate, "Full-LR")
				b.ReportMetric(100*(bfloat16/full-1), "BFloat16-%more")
				b.ReportMetric(100*(packed/full-1), "Packed-%more")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
