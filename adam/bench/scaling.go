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
	return stepOf(single(n, 2), simd.Auto, newModel(single(n, 2), same).params()...)
}

func count(n int) string {
	if n >= m {
		return fmt.Sprint(n/m, "M")
	}
	return fmt.Sprint(n/k, "K")
}

// scaling writes the table of what simdop is measured against itself for.
func scaling(out io.Writer, rounds int, huge bool) {
	fmt.Fprint(out, "| simdop against itself | Measured |\n|---|---|\n")
	for _, n := range []int{32 * k, 256 * k, 320 * k, 512 * k, m, 4 * m, 64 * m} {
		net := newModel(single(n, 0), same)
		on := func(threads int) turn {
			return net.turn(workload{}, false, stepOf(single(n, threads), simd.Auto, net.params()...))
		}
		s := inTurn(rounds, n, on(1), on(2))
		fmt.Fprintf(out, "| Speed on two threads over one, %s | %s |\n", count(n), s[0].over(s[1]))
	}

	many := workload{Sizes: slices.Repeat([]int{256}, 2000), Threads: 2}
	tensors := inTurn(rounds, many.elements(), ours(many, simd.Auto), ours(single(many.elements(), 2), simd.Auto))
	fmt.Fprintf(out, "| Time of 2,000 tensors of 256 over one of their total size | %s |\n", tensors[0].over(tensors[1]))

	idle := single(m, 2)
	idle.ZeroSteps = 1200
	s := inTurn(rounds, m, ours(idle, simd.Auto), ours(single(m, 2), simd.Auto))
	fmt.Fprintf(out, "| Time after 1,200 zero gradients over the usual, 1M | %s |\n", s[0].over(s[1]))

	for _, n := range []int{256 * k, 16 * m} {
		s = inTurn(rounds, n, together(n, 1), together(n, 4))
		fmt.Fprintf(out, "| Throughput of four optimizers at once over one alone, 4 x %s | %s |\n", count(n), s[0].over(s[1]))
	}

	if huge {
		small, large := ours(single(64*m, 2), simd.Auto), ours(single(640*m, 2), simd.Auto)
		s = inTurn(rounds, 64*m, small, func() float64 { return large() / 10 })
		fmt.Fprintf(out, "| Time per parameter at 640M over that at 64M | %s |\n", s[1].over(s[0]))
	}

	for _, n := range []int{m, 64 * m} {
		step := plainStep(n)
		fmt.Fprintf(out, "| Stop-the-world pause during steps over %s | %s |\n", count(n), pauses(step))
	}
	traffic := yardstick.NewTraffic(64*m, kernel.Layout{Value: format.Float32, Grad: format.Float32, Moments: format.Float32}, false)
	fmt.Fprintf(out, "| The same during the limit's loop, which is plain Go, 64M | %s |\n", pauses(func() { traffic.Step(2) }))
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
// the world was stopped, the wait for it to stop included.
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
