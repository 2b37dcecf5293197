package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/yardstick"
	"github.com/simdop/simdop/simd"
)

func single(n, threads int) workload { return workload{Sizes: []int{n}, Threads: threads} }

// plainStep returns the step of a new optimizer on n float32 parameters and two threads.
func plainStep(n int) func() {
	return stepOf(single(n, 2), simd.Auto, newModel[float32](single(n, 2)).params()...)
}

func plainTurn(n int) turn { return ours(single(n, 2), simd.Auto) }

func count(n int) string {
	if n >= m {
		return fmt.Sprint(n/m, "M")
	}
	return fmt.Sprint(n/k, "K")
}

// scaling writes the table that compares simdop with itself.
func scaling(out io.Writer, rounds int, huge bool) {
	fmt.Fprint(out, "| simdop against itself | Measured |\n|---|---|\n")
	row := func(title string, measured any) { fmt.Fprintf(out, "| %s | %s |\n", title, measured) }
	// timeOver returns the time of a over that of b.
	timeOver := func(n int, a, b turn) sample {
		s := inTurn(rounds, n, a, b)
		return s[0].over(s[1])
	}
	for _, n := range []int{32 * k, 256 * k, 320 * k, 512 * k, m, 4 * m, 64 * m} {
		net := newModel[float32](single(n, 0))
		on := func(threads int) turn { return net.ours(single(n, threads), simd.Auto) }
		row("Speed on two threads over one, "+count(n), timeOver(n, on(1), on(2)))
	}

	many := workload{Sizes: slices.Repeat([]int{256}, 2000), Threads: 2}
	total := many.elements()
	row("Time of 2,000 tensors of 256 over one of their total size", timeOver(total, ours(many, simd.Auto), plainTurn(total)))

	idle := single(m, 2)
	idle.ZeroSteps = 1200
	row("Time after 1,200 zero gradients over the usual, 1M", timeOver(m, ours(idle, simd.Auto), plainTurn(m)))

	for _, n := range []int{256 * k, 16 * m} {
		row("Throughput of four optimizers at once over one alone, 4 x "+count(n), timeOver(n, together(n, 1), together(n, 4)))
	}

	if huge {
		small, large := plainTurn(64*m), plainTurn(640*m)
		s := inTurn(rounds, 64*m, small, func() float64 { return large() / 10 })
		row("Time per parameter at 640M over that at 64M", s[1].over(s[0]))
	}

	for _, n := range []int{m, 64 * m} {
		row("Stop-the-world pause during steps over "+count(n), pauses(plainStep(n)))
	}
	traffic := yardstick.NewTraffic(64*m, kernel.Layout{Value: format.Float32, Grad: format.Float32, Moments: format.Float32}, false)
	row("The same during the limit's loop, which is plain Go, 64M", pauses(func() { traffic.Step(2) }))
}

// together steps four optimizers of n parameters from the given number of
// goroutines, so that the memory touched is the same however many there are.
func together(n, goroutines int) turn {
	var steps []func()
	for range 4 {
		steps = append(steps, plainStep(n))
	}
	return timed(func() {}, func() {
		var wg sync.WaitGroup
		for mine := range slices.Chunk(steps, len(steps)/goroutines) {
			wg.Go(func() {
				for range max(16*m/n, 4) {
					for _, step := range mine {
						step()
					}
				}
			})
		}
		wg.Wait()
	})
}

// pauses forces collections while steps run, and reads from the runtime how long
// the world was stopped, counting the wait for goroutines to stop.
func pauses(step func()) string {
	step()
	runtime.GC()
	read := func() *metrics.Float64Histogram {
		s := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
		metrics.Read(s)
		return s[0].Value.Float64Histogram()
	}
	var stop atomic.Bool
	var wg sync.WaitGroup
	before := read()
	wg.Go(func() {
		for !stop.Load() {
			step()
		}
	})
	for range 50 {
		time.Sleep(5 * time.Millisecond)
		runtime.GC()
	}
	stop.Store(true)
	wg.Wait()
	after := read()
	var all []time.Duration // by the upper edge of their buckets
	for i, c := range after.Counts {
		edge := time.Duration(math.Ceil(min(after.Buckets[i+1], 1e3)*1e6)) * time.Microsecond
		all = append(all, slices.Repeat([]time.Duration{edge}, int(c-before.Counts[i]))...)
	}
	return fmt.Sprintf("median %v, nine in ten %v, longest %v", all[len(all)/2], all[len(all)*9/10], all[len(all)-1])
}
