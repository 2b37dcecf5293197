package adam_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/simd"
)

// measure times step, which moves bytes for each of n parameters.
func measure(b *testing.B, n, bytes int, step func()) {
	step() // allocates the state
	b.SetBytes(int64(n) * int64(bytes))
	b.ReportAllocs()
	for b.Loop() {
		step()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(n), "ns/param")
}

func filled[T adam.Element](n int, scale float32) []T {
	x := make([]float32, n)
	fillAtRandom(x, scale)
	if same, ok := any(x).([]T); ok {
		return same // a copy would leave garbage between small tensors
	}
	return convert[T](x)
}

func stepper[T adam.Element](b *testing.B, opts adam.Options, count, n int, gradScale float32) func() {
	params := make([]adam.Parameter, count)
	for i := range params {
		params[i] = &adam.Param[T]{Value: filled[T](n, 1), Grad: filled[T](n, gradScale)}
	}
	o := newOptimizer(b, opts, new(adam.DefaultAdamWConfig()), params...)
	return func() { mustStep(b, o) }
}

func BenchmarkStep(b *testing.B) {
	const bytes = 7 * 4 // four buffers read, three written
	for _, size := range []struct {
		name       string
		n, threads int
	}{{"32K", 32 << 10, 1}, {"1M", 1 << 20, runtime.GOMAXPROCS(0)}, {"64M", 64 << 20, runtime.GOMAXPROCS(0)}} {
		n := size.n
		for _, target := range allTargets {
			b.Run(size.name+"/"+target.String(), func(b *testing.B) {
				skipUnlessUsable(b, target)
				measure(b, n, bytes, stepper[float32](b, adam.Options{Target: target, Threads: size.threads}, 1, n, 0.01))
			})
		}
		b.Run(size.name+"/func", func(b *testing.B) {
			p, g := filled[float32](n, 1), filled[float32](n, 0.01)
			var state adam.State[float32]
			measure(b, n, bytes, func() { must(b, adam.Step(p, g, &state, adam.DefaultAdamWConfig())) })
		})
	}
}

// BenchmarkRules steps each rule in turn over the same 64M parameters, and reports
// the median of its time over Adam's.
func BenchmarkRules(b *testing.B) {
	const n = 64 << 20
	p := &adam.Param[float32]{Value: filled[float32](n, 1), Grad: filled[float32](n, 0.01)}
	var steps []func()
	for _, r := range rules {
		o := withRule(b, adam.Options{}, r.make(), p)
		steps = append(steps, func() { mustStep(b, o) })
	}
	for i, ratio := range inTurn(b, steps...)[1:] {
		b.ReportMetric(ratio, rules[i+1].name+"/adam")
	}
}

// BenchmarkTable steps 1,024 new rows of 64 elements in a table of 1M rows, and in turn in one of 10M.
func BenchmarkTable(b *testing.B) {
	const listed, width = 1024, 64
	var steps []func()
	for _, height := range []int{1 << 20, 10 << 20} {
		table := &adam.Table[float32]{Width: width, Value: filled[float32](height*width, 1), Rows: make([]int, listed), Grad: filled[float32](listed*width, 0.01)}
		o, r := newOptimizer(b, adam.Options{}, new(adam.DefaultConfig()), table), rand.New(rand.NewPCG(1, 1))
		for first := 0; first < height; first += 8 * listed { // so that the state's pages exist
			for i := range table.Rows {
				table.Rows[i] = first + 8*i
			}
			mustStep(b, o)
		}
		steps = append(steps, func() {
			for i := range table.Rows {
				table.Rows[i] = r.IntN(height)
			}
			mustStep(b, o)
		})
	}
	b.ReportMetric(inTurn(b, steps...)[1], "10M/1M")
}

// inTurn runs each step in turn, and returns the median of each one's time over the first's.
func inTurn(b *testing.B, steps ...func()) (medians []float64) {
	ratios := make([][]float64, len(steps))
	for _, step := range steps {
		step()
	}
	for b.Loop() {
		var first time.Duration
		for i, step := range steps {
			start := time.Now()
			step()
			took := time.Since(start)
			first = cmp.Or(first, took)
			ratios[i] = append(ratios[i], float64(took)/float64(first))
		}
	}
	for _, r := range ratios {
		slices.Sort(r)
		medians = append(medians, r[len(r)/2])
	}
	return medians
}

// BenchmarkLayout shows what each storage type and option costs in cache.
func BenchmarkLayout(b *testing.B) {
	const n = 16 << 10
	for _, c := range []struct {
		name    string
		stepper func(*testing.B, adam.Options, int, int, float32) func()
		opts    adam.Options
		bytes   int
	}{
		{"float32", stepper[float32], adam.Options{}, 28},
		{"float32+clip", stepper[float32], adam.Options{MaxNorm: 1}, 32},
		{"float32+bfloat16moments", stepper[float32], adam.Options{Moments: adam.BFloat16}, 20},
		{"float32+packedmoments", stepper[float32], adam.Options{Moments: adam.Packed}, 16},
		{"bfloat16+packedmoments", stepper[half.BFloat16], adam.Options{NoMaster: true, Moments: adam.Packed}, 10},
		{"float64", stepper[float64], adam.Options{}, 56},
		{"bfloat16+master", stepper[half.BFloat16], adam.Options{}, 30},
		{"bfloat16+master+clip", stepper[half.BFloat16], adam.Options{MaxNorm: 1}, 32},
		{"bfloat16+bfloat16moments", stepper[half.BFloat16], adam.Options{NoMaster: true, Moments: adam.BFloat16}, 14},
		{"float16+master", stepper[half.Float16], adam.Options{}, 30},
	} {
		b.Run(c.name, func(b *testing.B) { measure(b, n, c.bytes, c.stepper(b, c.opts, 1, n, 0.01)) })
	}
}

func BenchmarkConvert(b *testing.B) {
	for _, n := range []int{32 << 10, 64 << 20} {
		wide, narrow := filled[float32](n, 1), filled[half.BFloat16](n, 1)
		b.Run(fmt.Sprint(n>>10, "K/narrow"), func(b *testing.B) { measure(b, n, 6, func() { must(b, adam.Convert(narrow, wide)) }) })
		b.Run(fmt.Sprint(n>>10, "K/widen"), func(b *testing.B) { measure(b, n, 6, func() { must(b, adam.Convert(wide, narrow)) }) })
	}
}

// BenchmarkTinyGradients should take the same time in every row.
func BenchmarkTinyGradients(b *testing.B) {
	const n = 32 << 10
	for _, target := range simd.Supported() {
		for _, scale := range []float32{0.01, 1e-20, 1e-40, 0} {
			b.Run(fmt.Sprint(target, "/", scale), func(b *testing.B) {
				p := &adam.Param[float32]{Value: filled[float32](n, 1), Grad: filled[float32](n, 0.01)}
				o := newOptimizer(b, adam.Options{Target: target}, new(adam.DefaultAdamWConfig()), p)
				mustStep(b, o)
				fillAtRandom(p.Grad, scale)
				for range 2000 {
					mustStep(b, o)
				}
				measure(b, n, 28, func() { mustStep(b, o) })
			})
		}
	}
}

// BenchmarkManyParameters sets many tensors, each allocated by itself, beside one of their total size.
func BenchmarkManyParameters(b *testing.B) {
	for _, c := range [][2]int{{1, 512_000}, {2000, 256}, {1, 25_600_000}, {100_000, 256}} {
		b.Run(fmt.Sprintf("%dx%d", c[0], c[1]), func(b *testing.B) {
			measure(b, c[0]*c[1], 28, stepper[float32](b, adam.Options{}, c[0], c[1], 0.01))
		})
	}
}

// BenchmarkAdd adds tensors one by one, against the order of their addresses.
func BenchmarkAdd(b *testing.B) {
	for _, count := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			values, grad, cfg := make([]float32, count), []float32{1}, adam.DefaultConfig()
			for b.Loop() {
				o := newOptimizer(b, adam.Options{}, &cfg)
				for i := count; i > 0; i-- {
					must(b, o.Add(&cfg, &adam.Param[float32]{Value: values[i-1 : i], Grad: grad}))
				}
				mustStep(b, o)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/tensor")
		})
	}
}

// BenchmarkNamedCalls times a call on each tensor of a model in turn, among ten times as many tensors in each row.
func BenchmarkNamedCalls(b *testing.B) {
	calls := []struct {
		name string
		call func(o *adam.Optimizer, cfg *adam.Config, p adam.Parameter) error
	}{
		{"GradNorm", func(o *adam.Optimizer, _ *adam.Config, p adam.Parameter) error {
			_, err := o.GradNorm(p)
			return err
		}},
		{"Remove", func(o *adam.Optimizer, _ *adam.Config, p adam.Parameter) error { return o.Remove(p) }},
		{"Remove+Add", func(o *adam.Optimizer, cfg *adam.Config, p adam.Parameter) error {
			return cmp.Or(o.Remove(p), o.Add(cfg, p))
		}},
	}
	for _, c := range calls {
		for _, count := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprint(c.name, "/", count), func(b *testing.B) {
				params, cfg := make([]adam.Parameter, count), new(adam.DefaultConfig())
				for i := range params {
					params[i] = &adam.Param[float32]{Value: filled[float32](64, 1), Grad: filled[float32](64, 0.01)}
				}
				var spent time.Duration
				for b.Loop() {
					o := newOptimizer(b, adam.Options{}, cfg, params...)
					mustStep(b, o)
					start := time.Now()
					for _, p := range params {
						if err := c.call(o, cfg, p); err != nil {
							b.Fatal(err)
						}
					}
					spent += time.Since(start)
				}
				b.ReportMetric(float64(spent)/float64(b.N*count), "ns/call")
			})
		}
	}
}

// BenchmarkStateMemory reports the heap that an optimizer holds after a step.
func BenchmarkStateMemory(b *testing.B) {
	const n = 16 << 20
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	float32s := &adam.Param[float32]{Value: make([]float32, n), Grad: make([]float32, n)}
	bfloat16s := &adam.Param[half.BFloat16]{Value: make([]half.BFloat16, n), Grad: make([]half.BFloat16, n)}
	for _, c := range []struct {
		name    string
		param   adam.Parameter
		moments adam.Precision
	}{
		{"float32", float32s, adam.Full},
		{"float32+bfloat16moments", float32s, adam.BFloat16},
		{"float32+packedmoments", float32s, adam.Packed},
		{"bfloat16+master", bfloat16s, adam.Full},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				before := heap()
				o := newOptimizer(b, adam.Options{Moments: c.moments, MaxNorm: 1}, new(adam.DefaultConfig()), c.param)
				mustStep(b, o)
				b.ReportMetric((heap()-before)/n, "B/param")
				runtime.KeepAlive(o)
			}
		})
	}
}
