package gallery

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func TestDotBlocksHasTheBitsOfItsTwin(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		block := func() Block {
			b := Block{Scale: float32(random.NormFloat64())}
			for i := range b.Q {
				b.Q[i] = int8(random.Uint32())
			}
			return b
		}
		var a, b []Block
		for n := range 100 {
			if got, want := DotBlocks(a, b), dotBlocksGo(a, b); math.Float32bits(got) != math.Float32bits(want) {
				t.Fatalf("the product of %d blocks is %v, want %v", n, got, want)
			}
			a, b = append(a, block()), append(b, block())
		}
		if got := DotBlocks([]Block{{0.5, [32]int8{0: -128, 31: 3}}}, []Block{{4, [32]int8{0: -128, 31: -5}}}); got != 2*(128*128-15) {
			t.Errorf("the product is %v, want %v", got, 2*(128*128-15))
		}
	})
}

func BenchmarkDotBlocks(b *testing.B) {
	x, y := make([]Block, 128), make([]Block, 128)
	optest.Benchmark(b, Target, func() { DotBlocks(x, y) }, func() { dotBlocksGo(x, y) })
}
