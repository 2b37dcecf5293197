//go:build mpi && cgo && unix

package mpi_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simdop/simdop/adam"
)

// As in testdata/zero.py.
const tensors, tensorSize, timedSteps = 16, 4 << 20, 7

// BenchmarkTwoRanks steps 64M parameters over TCP, in turn with PyTorch's gloo and
// ZeroRedundancyOptimizer if SIMDOP_PYTHON is set. It reports the medians.
func BenchmarkTwoRanks(b *testing.B) {
	figures := map[string][]float64{}
	read := func(out string) {
		for line := range strings.Lines(out) {
			var x float64
			var unit string
			if _, err := fmt.Sscanf(line, "figure %g %s", &x, &unit); err == nil {
				figures[unit] = append(figures[unit], x)
			}
		}
	}
	for b.Loop() {
		read(mustPass(b, b.TempDir(), 2, "tcp", "^TestJobIsMeasured$"))
		if python := os.Getenv("SIMDOP_PYTHON"); python != "" {
			out, err := exec.Command(python, "testdata/zero.py", filepath.Join(b.TempDir(), "store")).CombinedOutput()
			if read(string(out)); err != nil {
				b.Fatalf("%v\n%s", err, out)
			}
			last := len(figures["ns/param"]) - 1
			figures["times-as-fast"] = append(figures["times-as-fast"], figures["torch-ns/param"][last]/figures["ns/param"][last])
		}
	}
	for unit, x := range figures {
		b.ReportMetric(median(x), unit)
	}
}

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }

func TestJobIsMeasured(t *testing.T) {
	onlyInJob(t)
	const n = tensors * tensorSize
	report := func(x float64, unit string) { fmt.Print(onRoot(fmt.Sprintln("figure", x, unit))) }
	memory := func() (held, ever float64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc), float64(stats.TotalAlloc)
	}
	m := &model{}
	for i := range tensors {
		m.params = append(m.params, &adam.Param[float32]{Value: noise[float32](i, tensorSize), Grad: noise[float32](world.Rank(), tensorSize)})
	}
	for _, c := range []struct {
		prefix       string
		opts         adam.Options
		bytesOfState float64
	}{{"", adam.Options{}, 8}, {"clip-", adam.Options{MaxNorm: 1}, 12}} {
		before, _ := memory()
		o := m.join(t, world.New, c.opts, new(adam.DefaultAdamWConfig()))
		var times []float64
		for range timedSteps + 1 {
			start := time.Now()
			_, err := o.Step()
			must(t, err)
			times = append(times, float64(time.Since(start))/n)
		}
		report(median(times[1:]), c.prefix+"ns/param")
		held, ever := memory()
		report((held-before)/(c.bytesOfState*n/float64(world.Size())), c.prefix+"state/share")
		if c.prefix == "" {
			must(t, o.SaveFile(filepath.Join(shared, "run"), nil))
			_, err := o.LoadFile(filepath.Join(shared, "run"))
			must(t, err)
			_, after := memory()
			report((after-ever)/(1<<20), "MB/save+load")
		}
		runtime.KeepAlive(o)
	}
}
