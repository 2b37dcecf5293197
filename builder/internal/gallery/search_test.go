package gallery

import (
	"bytes"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/simdop/simdop/builder/optest"
)

func TestIndexByte(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		for _, c := range []byte{0, 200} { // 0 is also what a partial load pads with
			for _, n := range []int{0, 1, 3, 4, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 600} {
				s := bytes.Repeat([]byte{1}, n+1)
				for at := n; at >= 0; at-- { // the first is past the end
					s[at] = c
					if got, want := IndexByte(s[:n], c), indexByteGo(s[:n], c); got != want {
						t.Fatalf("%d in %d bytes is at %d, want %d", c, n, got, want)
					}
					s[at] = c + byte(at%2) // leave some later matches
				}
			}
		}
	})
}

func BenchmarkIndexByte(b *testing.B) {
	s := make([]byte, 4096)
	optest.Benchmark(b, Target, func() { IndexByte(s, 1) }, func() { indexByteGo(s, 1) })
}

// BenchmarkAgainstBytes runs the op and bytes.IndexByte in turn, and reports the median ratio of their times.
func BenchmarkAgainstBytes(b *testing.B) {
	for _, n := range []int{1024, 1100, 4096, 1 << 16, 1 << 20} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			s, repeats := bytes.Repeat([]byte{2}, n), 1<<22/n
			var ratios []float64
			for b.Loop() {
				start := time.Now()
				for range repeats {
					IndexByte(s, 1)
				}
				middle := time.Now()
				for range repeats {
					bytes.IndexByte(s, 1)
				}
				ratios = append(ratios, middle.Sub(start).Seconds()/time.Since(middle).Seconds())
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "op/bytes")
		})
	}
}
