package adam_test

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// BenchmarkLoadWeights loads a file of 1 GB from the page cache, in turn with one read of it
// into memory of its size. Both write to memory that is mapped already.
func BenchmarkLoadWeights(b *testing.B) {
	b.Run("widening", func(b *testing.B) { loadWeightsInTurn[half.BFloat16, float32](b, adam.Options{}) })
	b.Run("narrowing", func(b *testing.B) { loadWeightsInTurn[float32, half.BFloat16](b, adam.Options{}) })
	b.Run("narrowing-NoMaster", func(b *testing.B) { loadWeightsInTurn[float32, half.BFloat16](b, adam.Options{NoMaster: true}) })
}

func loadWeightsInTurn[From, To adam.Element](b *testing.B, opts adam.Options) {
	const size = 1 << 30
	n, path := size/int(unsafe.Sizeof(*new(From))), filepath.Join(b.TempDir(), "weights")
	must(b, newOptimizer(b, opts, withLR(0.1), &adam.Param[From]{Value: noise[From](1, n)}).SaveWeights(path, adam.SaveOptions{}))
	o, memory := newOptimizer(b, opts, withLR(0.1), &adam.Param[To]{Value: make([]To, n)}), make([]byte, size)
	load := func() { mustLoadWeights(b, o, path) }
	read := func() {
		f, err := os.Open(path)
		must(b, err)
		_, err = io.ReadFull(f, memory)
		must(b, err)
		must(b, f.Close())
	}
	load() // which makes the master copy
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	load()
	runtime.ReadMemStats(&after)
	b.ReportMetric(inTurn(b, read, load)[1], "load/read")
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/1e6, "MB-allocated")
}
