package ops

// saxpyGo is what [Saxpy] calls without cgo, once it has checked the lengths.
// This file is yours: simdop gen started it, and never writes it again.
func saxpyGo(a float32, x, y []float32) {
	for i := range x {
		y[i] += float32(a * x[i])
	}
}
