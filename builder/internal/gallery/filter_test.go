package gallery

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func column(n int) []int64 {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	x := make([]int64, n)
	for i := range x {
		x[i] = int64(random.Uint64()) >> random.IntN(64) // so that some differ only in their low halves
	}
	return x
}

func TestKeepAbove(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		input, output := guarded[int64](t), guarded[int64](t)
		for n := range 100 {
			for _, limit := range append(column(n), math.MinInt64, 0, math.MaxInt64) {
				want := slices.DeleteFunc(column(n), func(value int64) bool { return value <= limit })
				for name, keep := range map[string]func([]int64, int64, []int64) int{"op": KeepAbove, "twin": keepAboveGo} {
					x := atEnd(input, column(n))
					for _, out := range [][]int64{last(output, n), x} {
						clear(output)
						if got := out[:keep(x, limit, out)]; !slices.Equal(got, want) {
							t.Fatalf("of %d above %d the %s keeps %d, want %d", column(n), limit, name, got, want)
						}
					}
				}
			}
		}
	})
}

func BenchmarkKeepAbove(b *testing.B) {
	x, out := column(benchmarkBytes/8), make([]int64, benchmarkBytes/8)
	optest.Benchmark(b, Target, func() { KeepAbove(x, 0, out) }, func() { keepAboveGo(x, 0, out) })
}
