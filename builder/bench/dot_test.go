//go:build amd64 && cgo

package bench

import (
	"fmt"
	"slices"
	"testing"

	"github.com/viterin/vek/vek32"
	weaviate "github.com/weaviate/weaviate/adapters/repos/db/vector/hnsw/distancer/asm"

	"github.com/simdop/simdop/builder/bench/asm"
	"github.com/simdop/simdop/builder/bench/cgo"
	"github.com/simdop/simdop/simd"
)

// goSIMDDot is set in a build that has Go's experimental package simd.
var goSIMDDot func(a, b []float32) float32

// BenchmarkDot calls each dot product in turn, and reports the median nanoseconds of
// a call. goat's is the one that Weaviate ships, which checks no length.
func BenchmarkDot(b *testing.B) {
	goat, ok := map[simd.Target]func(a, b []float32) float32{simd.AVX2: weaviate.DotAVX256, simd.AVX512: weaviate.DotAVX512}[simd.Best()]
	if !ok {
		b.Skip("the peers need AVX2")
	}
	dots := map[string]func(a, b []float32) float32{"asm": asm.Dot, "goat": goat, "vek": vek32.Dot, "cgo": cgo.Dot}
	if goSIMDDot != nil {
		dots["simd"] = goSIMDDot
	}
	for _, n := range []int{16, 128, 768, 1536} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			const calls = 2000
			x, y := slices.Repeat([]float32{2}, n), slices.Repeat([]float32{3}, n)
			batches := map[string]func(){}
			for name, dot := range dots {
				batches[name] = func() {
					for range calls {
						if dot(x, y) != float32(6*n) {
							b.Fatal(name, " is wrong")
						}
					}
				}
			}
			for name, median := range inTurn(b, batches) {
				b.ReportMetric(float64(median)/calls, name+"-ns")
			}
		})
	}
}
