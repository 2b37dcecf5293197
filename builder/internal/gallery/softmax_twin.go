package gallery

import "math"

// softmaxGo is what [Softmax] calls where the C does not run, once it has checked the lengths.
// The two agree up to rounding.
func softmaxGo(x, y []float32) {
	largest := float32(math.Inf(-1))
	for _, v := range x {
		largest = max(largest, v)
	}
	var sum float64
	for i, v := range x {
		e := math.Exp(float64(v - largest))
		y[i] = float32(e)
		sum += e
	}
	scale := float32(1 / sum)
	for i := range y {
		y[i] *= scale
	}
}
