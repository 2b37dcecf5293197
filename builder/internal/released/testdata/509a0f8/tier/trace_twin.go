package ops

// traceGo is what [Trace] calls without cgo, once it has checked the lengths.
// This file is yours: simdop gen started it, and never writes it again.
func traceGo(rows, cols int, x []int16) float64 {
	sum := 0.0
	for i := range min(rows, cols) {
		sum += float64(x[i*cols+i])
	}
	return sum
}
