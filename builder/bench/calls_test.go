package bench

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/simdop/simdop/builder/bench/calls"
)

//go:noinline
func copies(to, from []byte, count int) {
	for range count {
		copy(to, from)
	}
}

//go:noinline
func clears(to []byte, count int) {
	for range count {
		clear(to)
	}
}

// BenchmarkMemory reports the time of the functions that simdop supplies over that of Go's own.
func BenchmarkMemory(b *testing.B) {
	for _, size := range []int{8, 24, 64, 200, 1000, 4096, 32 << 10, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			count := max(1<<20/(size+100), 40) // so that what ran before matters little
			from, to := randomBytes(size), make([]byte, size+64)
			medians := inTurn(b, map[string]func(){
				"memcpy":  func() { calls.Copies(to[:size], from, count) },
				"copy":    func() { copies(to[:size], from, count) },
				"memmove": func() { calls.Moves(to[64:], to[:size], count) },
				"move":    func() { copies(to[64:], to[:size], count) },
				"memset":  func() { calls.Clears(to[:size], count) },
				"clear":   func() { clears(to[:size], count) },
			})
			if calls.Copies(to[:size], from, 1); !bytes.Equal(to[:size], from) {
				b.Fatal("memcpy is wrong")
			}
			b.ReportMetric(0, "ns/op")
			for ours, gos := range map[string]string{"memcpy": "copy", "memmove": "move", "memset": "clear"} {
				b.ReportMetric(medians[ours].Seconds()/medians[gos].Seconds(), ours+"/Go")
			}
		})
	}
}

// BenchmarkLongCall reports what the mark adds to a call.
func BenchmarkLongCall(b *testing.B) {
	const count = 1000
	repeat := func(call func(int)) func() {
		return func() {
			for range count {
				call(0)
			}
		}
	}
	medians := inTurn(b, map[string]func(){"plain": repeat(calls.Busy), "long": repeat(calls.BusyLong)})
	b.ReportMetric(float64(medians["long"]-medians["plain"])/count, "ns/op")
}

// BenchmarkCollection times a collection beside calls of 50 ms on every core.
func BenchmarkCollection(b *testing.B) {
	const trial = 1 << 24
	start := time.Now()
	calls.Busy(trial)
	rounds := int(trial * 50 * time.Millisecond / time.Since(start))
	for name, call := range map[string]func(int){"plain": calls.Busy, "long": calls.BusyLong} {
		b.Run(name, func(b *testing.B) {
			var stop atomic.Bool
			var workers sync.WaitGroup
			for range runtime.GOMAXPROCS(0) {
				workers.Go(func() {
					for !stop.Load() {
						call(rounds)
					}
				})
			}
			var times []time.Duration
			for b.Loop() {
				time.Sleep(7 * time.Millisecond)
				start := time.Now()
				runtime.GC()
				times = append(times, time.Since(start))
			}
			stop.Store(true)
			workers.Wait()
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)*9/10].Seconds()*1000, "90%-ms")
			b.ReportMetric(slices.Max(times).Seconds()*1000, "longest-ms")
		})
	}
}
