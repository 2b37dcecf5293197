package gallery

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func TestHammingDistance(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		var a, b []byte
		for n := range 600 {
			if got, want := HammingDistance(a, b), hammingDistanceGo(a, b); got != want {
				t.Fatalf("%d bytes differ in %d bits, want %d", n, got, want)
			}
			a, b = append(a, byte(random.Uint32())), append(b, byte(random.Uint32()))
		}
		const n = 1<<20 + 77 // more than a chunk
		a, b = bytes.Repeat([]byte{255}, n), make([]byte, n)
		b[n-1] = 1
		if got := HammingDistance(a, b); got != 8*n-1 {
			t.Errorf("%d bytes differ in %d bits, want %d", n, got, 8*n-1)
		}
	})
}

func BenchmarkHammingDistance(b *testing.B) {
	x, y := make([]byte, 4096), make([]byte, 4096)
	optest.Benchmark(b, Target, func() { HammingDistance(x, y) }, func() { hammingDistanceGo(x, y) })
}
