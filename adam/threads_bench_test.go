package adam_test

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simdop/simdop/adam"
)

// BenchmarkThreads reports the time on one thread over that on two.
func BenchmarkThreads(b *testing.B) {
	for _, n := range []int{256 << 10, 512 << 10, 1 << 20, 4 << 20, 64 << 20} {
		b.Run(fmt.Sprint(n>>10, "K"), func(b *testing.B) {
			p := &adam.Param[float32]{Value: filled[float32](n, 1), Grad: filled[float32](n, 0.01)}
			on := func(threads int) func() {
				o := newOptimizer(b, adam.Options{Threads: threads}, new(adam.DefaultAdamWConfig()), p)
				return func() { mustStep(b, o) }
			}
			b.ReportMetric(inTurn(b, on(2), on(1))[1], "one/two")
		})
	}
}

// BenchmarkFourOptimizers reports the time of stepping four one after another over that of stepping them at once.
func BenchmarkFourOptimizers(b *testing.B) {
	for _, n := range []int{256 << 10, 16 << 20} {
		b.Run(fmt.Sprint(n>>10, "K"), func(b *testing.B) {
			var steps []func()
			for range 4 {
				steps = append(steps, stepper[float32](b, adam.Options{}, 1, n, 0.01))
			}
			atOnce := func() {
				var all sync.WaitGroup
				for _, step := range steps {
					all.Go(step)
				}
				all.Wait()
			}
			oneByOne := func() {
				for _, step := range steps {
					step()
				}
			}
			b.ReportMetric(inTurn(b, atOnce, oneByOne)[1], "one-by-one/at-once")
		})
	}
}

// BenchmarkPause forces collections during steps over 64M. It reports for how long each stops
// the world, with the wait for goroutines to stop.
func BenchmarkPause(b *testing.B) {
	step := stepper[float32](b, adam.Options{}, 1, 64<<20, 0.01)
	step()
	var isOver atomic.Bool
	var stepping sync.WaitGroup
	stepping.Go(func() {
		for !isOver.Load() {
			step()
		}
	})
	before := pauses()
	for b.Loop() {
		time.Sleep(5 * time.Millisecond)
		runtime.GC()
	}
	after := pauses()
	isOver.Store(true)
	stepping.Wait()

	var seconds []float64 // the upper edge of each pause's bucket, in order
	for i, count := range after.Counts {
		for range count - before.Counts[i] {
			seconds = append(seconds, after.Buckets[i+1])
		}
	}
	b.ReportMetric(1e6*seconds[len(seconds)/2], "median-µs")
	b.ReportMetric(1e6*seconds[len(seconds)-1], "longest-µs")
}

func pauses() *metrics.Float64Histogram {
	samples := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64Histogram()
}
