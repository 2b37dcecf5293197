package gallery

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/builder/optest"
)

// eighths returns multiples of 1/8, so small that their products add up exactly in any order.
func eighths(n int, seed uint64) []uint16 {
	r := rand.New(rand.NewPCG(seed, uint64(n)))
	x := make([]uint16, n)
	for i := range x {
		x[i] = half.ToFloat16(float32(r.IntN(201)-100) / 8).Bits()
	}
	return x
}

func TestDotFloat16KnownValue(t *testing.T) {
	a, b := []uint16{0x3c00, 0xc000, 0x3800}, []uint16{0x4200, 0x4400, 0x4000} // 1, -2, 0.5 and 3, 4, 2
	if op, twin := DotFloat16(a, b), dotFloat16Go(a, b); op != -4 || twin != -4 {
		t.Errorf("the op gives %v and the twin %v, want -4", op, twin)
	}
}

func TestDotFloat16AgreesWithTheTwin(t *testing.T) {
	if testing.Short() {
		t.Skip("starts other processes")
	}
	optest.EachTarget(t, Target, func(t *testing.T) {
		check := func(a, b []uint16) {
			got, want := float64(DotFloat16(a, b)), float64(dotFloat16Go(a, b))
			if got != want && (!math.IsNaN(got) || !math.IsNaN(want)) {
				t.Fatalf("%#x times %#x: got %v, want %v", a, b, got, want)
			}
		}
		for n := range 200 {
			check(eighths(n, 1), eighths(n, 2))
		}
		for bits := range 1 << 16 {
			check([]uint16{uint16(bits)}, []uint16{half.ToFloat16(1).Bits()})
		}
	})
}

func BenchmarkDotFloat16(b *testing.B) {
	x, y := eighths(4096, 1), eighths(4096, 2)
	optest.Benchmark(b, Target, func() { DotFloat16(x, y) }, func() { dotFloat16Go(x, y) })
}
