package adam_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/safetensors"
	"github.com/simdop/simdop/adam/weights"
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
	load() // which makes the master copy
	allocated := megabytesAllocatedBy(load)
	b.ReportMetric(inTurn(b, plainRead(b, path, memory), load)[1], "load/read")
	b.ReportMetric(allocated, "MB-allocated")
}

// plainRead returns a function that fills memory from the start of a file.
func plainRead(b *testing.B, path string, memory []byte) func() {
	return func() {
		f, err := os.Open(path)
		must(b, err)
		_, err = io.ReadFull(f, memory)
		must(b, err)
		must(b, f.Close())
	}
}

func megabytesAllocatedBy(call func()) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / 1e6
}

// BenchmarkRead reads 256 MB from the page cache, as tensors of one size, in turn with one read of as many bytes.
func BenchmarkRead(b *testing.B) {
	for _, size := range []int{256 << 20, 8 << 20, 256 << 10} {
		run := func(name string, bench func(*testing.B, safetensors.DType, int), from safetensors.DType) {
			b.Run(fmt.Sprintf("KB=%d/%s", size>>10, name), func(b *testing.B) { bench(b, from, size) })
		}
		run("same", readInTurn[float32], "F32")
		run("widening", readInTurn[float32], "BF16")
		run("narrowing", readInTurn[half.BFloat16], "F32")
		run("8-bits-to-16", readInTurn[half.BFloat16], "F8_E4M3")
		run("8-bits-to-32", readInTurn[float32], "F8_E4M3")
	}
}

func readInTurn[To adam.Element](b *testing.B, from safetensors.DType, size int) {
	const total = 256 << 20
	memory := slices.Repeat([]byte{1, 2, 3, 0x3c, 5, 6, 7, 0xbd}, total/8) // modest numbers in every type
	all, length := make([]*safetensors.Tensor, total/size), size/from.Size()
	for i := range all {
		all[i] = safetensors.NewTensor(fmt.Sprint(i), from, []int64{int64(length)})
	}
	path := filepath.Join(b.TempDir(), "w")
	f, err := os.Create(path)
	must(b, err)
	_, err = f.Write(append(headerOf(b, nil, all...), memory...))
	must(b, errors.Join(err, f.Sync(), f.Close()))
	m, dst := openModel(b, path), make([]To, total/from.Size())
	read := func() {
		for i, t := range all {
			must(b, weights.Read(m, t.Name, dst[i*length:][:length]))
		}
	}
	allocated := megabytesAllocatedBy(read)
	b.ReportMetric(inTurn(b, plainRead(b, path, memory), read)[1], "Read/read")
	b.ReportMetric(allocated, "MB-allocated")
}

// emptyModel returns the folder of a model of about the given size, with names as a mixture of
// experts has them. Its zeros take no room on most file systems.
func emptyModel(t testing.TB, size int64, count, shards int) (dir string) {
	dir = t.TempDir()
	places := map[string]string{}
	for shard := range shards {
		file := fmt.Sprintf("model-%05d-of-%05d.safetensors", shard+1, shards)
		if shards == 1 {
			file = "model.safetensors"
		}
		var all []*safetensors.Tensor
		for i := shard; i < count; i += shards {
			name := fmt.Sprintf("model.layers.%d.mlp.experts.%d.down_proj.weight", i/1000, i%1000)
			all = append(all, safetensors.NewTensor(name, "BF16", []int64{size / 2 / int64(count)}))
			places[name] = file
		}
		header := headerOf(t, nil, all...)
		must(t, os.WriteFile(filepath.Join(dir, file), header, 0o666))
		must(t, os.Truncate(filepath.Join(dir, file), int64(len(header))+all[len(all)-1].Offsets[1]))
	}
	if shards > 1 {
		index, err := json.Marshal(map[string]any{"weight_map": places})
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, indexFile), index, 0o666))
	}
	return dir
}

// BenchmarkOpen opens a model of 10 GB.
func BenchmarkOpen(b *testing.B) {
	path := emptyModel(b, 10e9, 500, 1)
	b.ReportAllocs()
	for b.Loop() {
		m, err := weights.Open(path)
		must(b, err)
		must(b, m.Close())
	}
}

// BenchmarkSaveWithBase saves a head into a model of 1 GB. The most tensors nearly fill a header.
func BenchmarkSaveWithBase(b *testing.B) {
	const size = 1e9
	for _, c := range []struct{ count, shards int }{{500, 1}, {100_000, 1}, {100_000, 160}, {800_000, 1}, {800_000, 160}} {
		b.Run(fmt.Sprintf("tensors=%d/shards=%d", c.count, c.shards), func(b *testing.B) {
			base, path := emptyModel(b, size, c.count, c.shards), filepath.Join(b.TempDir(), "w")
			o := newOptimizer(b, adam.Options{}, withLR(0.1), uniform[float32]("head", 256, 1, 1))
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				must(b, o.SaveWeights(path, adam.SaveOptions{Base: base}))
			}
		})
	}
}
