package gallery

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func TestDotInt8(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		var a, b []int8
		for n := range 600 {
			if got, want := DotInt8(a, b), dotInt8Go(a, b); got != want {
				t.Fatalf("%d products sum to %d, want %d", n, got, want)
			}
			a, b = append(a, int8(random.Uint32())), append(b, int8(random.Uint32()))
		}
		least := slices.Repeat([]int8{-128}, 1<<17)
		if got := DotInt8(least, least); got != math.MinInt32 {
			t.Errorf("a sum of 2^31 wraps to %d", got)
		}
	})
}

func BenchmarkDotInt8(b *testing.B) {
	x, y := make([]int8, 4096), make([]int8, 4096)
	optest.Benchmark(b, Target, func() { DotInt8(x, y) }, func() { dotInt8Go(x, y) })
}
