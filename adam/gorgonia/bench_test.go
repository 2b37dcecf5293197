package gorgonia_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/simdop/simdop/adam"
)

type valueAndGrad struct{ value, grad *tensor.Dense }

func (v valueAndGrad) Value() gorgonia.Value         { return v.value }
func (v valueAndGrad) Grad() (gorgonia.Value, error) { return v.grad, nil }

// BenchmarkAgainstGorgonia reports the time of gorgonia's Adam over that of ours, in turn on the same values.
// Both clear the gradients. Above 1M, gorgonia's would show mostly the page faults of what it allocates.
func BenchmarkAgainstGorgonia(b *testing.B) {
	for _, n := range []int{32 << 10, 1 << 20} {
		b.Run(fmt.Sprint(n>>10, "K"), func(b *testing.B) {
			grad := slices.Repeat([]float32{0.01}, n)
			p := &adam.Param[float32]{Value: make([]float32, n), Grad: make([]float32, n)}
			o, err := adam.New(adam.Options{ZeroGrad: true})
			if err == nil {
				err = o.Add(new(adam.DefaultConfig()), p)
			}
			if err != nil {
				b.Fatal(err)
			}
			solver := gorgonia.NewAdamSolver()
			nodes := []gorgonia.ValueGrad{valueAndGrad{tensor.New(tensor.WithBacking(p.Value)), tensor.New(tensor.WithBacking(p.Grad))}}
			timeOf := func(step func() error) float64 {
				copy(p.Grad, grad)
				start := time.Now()
				if err := step(); err != nil {
					b.Fatal(err)
				}
				return float64(time.Since(start))
			}
			var ratios []float64
			for b.Loop() {
				theirs := timeOf(func() error { return solver.Step(nodes) })
				ours := timeOf(func() error {
					_, err := o.Step()
					return err
				})
				ratios = append(ratios, theirs/ours)
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "gorgonia/ours")
		})
	}
}
