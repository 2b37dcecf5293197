package adam_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// The same step is taken again and again, with other noise. Each element by itself must then
// round without bias, and no two of its three numbers may tend to round the same way.
func TestRoundingOfEachElementIsUnbiasedAndIndependent(t *testing.T) {
	if testing.Short() {
		t.Skip("takes thousands of steps")
	}
	const elements, trials = 67, 4000 // two vectors of every width, and a tail
	names := [...]string{"m", "v", "the value"}
	for _, moments := range []adam.Precision{adam.BFloat16, adam.Packed} {
		for _, grad := range []float64{0.3, 0.55, 1.7, 2.3} {
			want := oneStep(t, adam.Options{}, elements, grad)(0)
			step := oneStep(t, adam.Options{Moments: moments, NoMaster: true}, elements, grad)
			var errors [len(names)][elements][]float64
			for trial := range trials {
				for k, got := range step(trial) {
					for i, x := range got {
						errors[k][i] = append(errors[k][i], float64(x-want[k][i]))
					}
				}
			}
			const fiveSigma = 5 / 63.0 // over the root of the trials
			for i := range elements {
				for k, name := range names {
					about := fmt.Sprintf("with moments %d and g %v, of element %d, %s", moments, grad, i, name)
					if moments == adam.Packed || k < 2 { // a step uses bfloat16 moments after their rounding
						wantNear(t, about+": the bias over the spread", mean(errors[k][i])/spread(errors[k][i]), 0, fiveSigma)
					}
					next := (k + 1) % len(names)
					wantNear(t, about+": the correlation with "+names[next], correlation(errors[k][i], errors[next][i]), 0, fiveSigma)
				}
			}
		}
	}
}

// oneStep returns a function that steps from fixed numbers with the noise of a trial, and gives
// m, v and the weight. Every precision holds those numbers exactly.
func oneStep(t *testing.T, opts adam.Options, n int, grad float64) func(trial int) [3][]float32 {
	cfg := adam.Config{LR: 1e-3, Beta1: 0.9, Beta2: 0.95, Eps: 1e-8, NoBiasCorrection: true}
	narrow := uniform[half.BFloat16]("w", n, 1, grad)
	wide := &adam.Param[float32]{Name: "w", Value: make([]float32, n), Grad: make([]float32, n)}
	must(t, adam.Convert(wide.Grad, narrow.Grad))
	var p adam.Parameter = wide
	if opts.NoMaster {
		p = narrow
	}
	o := newOptimizer(t, opts, &cfg, p)
	ones, m := uniform[float32]("", n, 1, 0).Value, uniform[float32]("", n, 1-0x1p-7, 0).Value
	return func(trial int) [3][]float32 {
		copy(wide.Value, ones)
		must(t, adam.Convert(narrow.Value, ones))
		must(t, adam.SetState(o, p, adam.State[float32]{Step: int64(trial), M: m, V: ones}))
		mustStep(t, o)
		state, err := adam.StateOf[float32](o, p)
		must(t, err)
		if opts.NoMaster {
			must(t, adam.Convert(wide.Value, narrow.Value))
		}
		return [3][]float32{state.M, state.V, wide.Value}
	}
}

func covariance(x, y []float64) (sum float64) {
	meanX, meanY := mean(x), mean(y)
	for i := range x {
		sum += (x[i] - meanX) * (y[i] - meanY)
	}
	return sum / float64(len(x))
}

func spread(x []float64) float64 { return math.Sqrt(covariance(x, x)) }

func correlation(x, y []float64) float64 { return covariance(x, y) / spread(x) / spread(y) }
