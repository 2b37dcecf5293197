package framebench

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkFrame calls the two kernels in turn, and reports the median nanoseconds of a call.
func BenchmarkFrame(b *testing.B) {
	const calls = 2000
	kernels := map[string]func(int32) int32{"none": NoFrame, "2KB": LargeFrame}
	times := map[string][]time.Duration{}
	for b.Loop() {
		for name, kernel := range kernels {
			start := time.Now()
			for i := range int32(calls) {
				if kernel(i) != i {
					b.Fatal(name, " is wrong")
				}
			}
			times[name] = append(times[name], time.Since(start))
		}
	}
	for name, t := range times {
		slices.Sort(t)
		b.ReportMetric(float64(t[len(t)/2])/calls, name+"-ns")
	}
}
