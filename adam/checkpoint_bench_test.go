package adam_test

import (
	"cmp"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/simdop/simdop/adam"
)

// BenchmarkCheckpoint saves, loads and copies 1 GB in turn. A save is synced, and
// is compared with a copy that is; a load is compared with one that is not.
func BenchmarkCheckpoint(b *testing.B) {
	const n = 1 << 30 / 12
	o := newOptimizer(b, adam.Options{}, withLR(0.1), &adam.Param[float32]{Value: filled[float32](n, 1), Grad: filled[float32](n, 0.01)})
	mustStep(b, o)
	path := save(b, o)
	var saving, loading, copying, syncing time.Duration
	var mostAllocated uint64
	timed := func(total *time.Duration, f func() error) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start := time.Now()
		must(b, f())
		*total += time.Since(start)
		runtime.ReadMemStats(&after)
		mostAllocated = max(mostAllocated, after.TotalAlloc-before.TotalAlloc)
	}
	for b.Loop() {
		must(b, os.Remove(path))
		timed(&saving, func() error { return o.SaveFile(path, nil) })
		timed(&loading, func() error { _, err := o.LoadFile(path); return err })
		from, err := os.Open(path)
		must(b, err)
		to, err := os.Create(path + ".copy")
		must(b, err)
		timed(&copying, func() error { _, err := io.Copy(to, from); return err })
		timed(&syncing, to.Sync)
		must(b, cmp.Or(from.Close(), to.Close(), os.Remove(to.Name())))
	}
	b.ReportMetric(saving.Seconds()/(copying+syncing).Seconds(), "save/copy")
	b.ReportMetric(loading.Seconds()/copying.Seconds(), "load/copy")
	b.ReportMetric(saving.Seconds()/float64(b.N), "s/save")
	b.ReportMetric(loading.Seconds()/float64(b.N), "s/load")
	b.ReportMetric(float64(mostAllocated)/1e6, "MB-allocated")
}
