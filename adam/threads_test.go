package adam_test

import (
	"math"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/simdop/simdop/adam"
)

// goroutinesOf returns how many goroutines step starts. It takes the least of a
// few tries, since the runtime starts some of its own.
func goroutinesOf(step func()) int {
	created := func() int {
		sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	least := math.MaxInt
	for range 3 {
		before := created()
		step()
		least = min(least, created()-before)
	}
	return least
}

func TestThreadsInUse(t *testing.T) {
	const procs, large, threshold = 4, 1 << 20, 320 << 10
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
	for _, c := range []struct {
		name string
		n    int
		opts adam.Options
		want int // 0 is the caller's goroutine alone
	}{
		{"one", large, adam.Options{Threads: 1}, 0},
		{"three", large, adam.Options{Threads: 3}, 3},
		{"three for each pass", large, adam.Options{Threads: 3, MaxNorm: 1}, 6},
		{"GOMAXPROCS", large, adam.Options{}, procs},
		{"too small to share", threshold - 16<<10, adam.Options{}, 0},
		{"just large enough", threshold, adam.Options{}, 2},
	} {
		o := newOptimizer(t, c.opts, withLR(0.1), &adam.Param[float32]{Value: make([]float32, c.n), Grad: make([]float32, c.n)})
		if got := goroutinesOf(func() { mustStep(t, o) }); got != c.want {
			t.Errorf("%s: %d goroutines, want %d", c.name, got, c.want)
		}
	}
	value, grad, state := make([]float32, large), make([]float32, large), new(adam.State[float32])
	if got := goroutinesOf(func() { must(t, adam.Step(value, grad, state, adam.DefaultConfig())) }); got != procs {
		t.Errorf("Step: %d goroutines, want %d", got, procs)
	}
}
