//go:build (linux || darwin) && (amd64 || arm64)

package jit_test

import (
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
)

// Both conventions run out of registers of both kinds here, at different parameters.
func TestCallsPassEveryArgument(t *testing.T) {
	m := must(jit.Load(t.Context(), newBuilder(t, testtool.CC), opOf(t, t.TempDir(), `
SIMDOP_EXPORT float f(size_t n, int8_t a, const int32_t x[n], const int32_t y[n], const int32_t z[n], uint16_t b, int16_t c, uint8_t d, int32_t e, double out[16],
                      float f0, double f1, float f2, float f3, float f4, float f5, float f6, float f7, double f8, float f9) {
	const double all[] = {n, a, x[1], y[1], z[1], b, c, d, e, f0, f1, f7, f8, f9};
	for (int i = 0; i < 14; i++)
		out[i] = all[i];
	return f9;
}`)))
	f := must(jit.Bind[func(a int8, x, y, z []int32, b uint16, c int16, d uint8, e int32, out []float64,
		f0 float32, f1 float64, f2, f3, f4, f5, f6, f7 float32, f8 float64, f9 float32) float32](m, "f"))
	call := func(x, y, z []int32, out []float64) {
		if got := f(-1, x, y, z, 60000, -3, 200, -5, out, 0.5, 1.5, 0, 0, 0, 0, 0, 7.5, 8.5, 9.5); got != 9.5 ||
			[16]float64(out) != [...]float64{2, -1, 10, 20, 30, 60000, -3, 200, -5, 0.5, 1.5, 7.5, 8.5, 9.5, 0, 0} {
			t.Errorf("got %v and %v", got, out)
		}
	}

	// Nothing but the call holds these slices, while the collector runs and new stacks grow.
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var wg sync.WaitGroup
	for i := range 300 {
		wg.Go(func() {
			for range 100 {
				call([]int32{0, 10}, []int32{0, 20}, []int32{0, 30}, make([]float64, 16))
			}
		})
		if i%30 == 0 {
			runtime.GC()
		}
	}
	wg.Wait()
}
