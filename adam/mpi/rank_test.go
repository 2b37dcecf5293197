//go:build mpi && cgo && unix

package mpi_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// A pair is a split optimizer, and a plain one that gets the sums of the ranks' gradients.
type pair struct {
	m, reference *model
	o, plain     *adam.Optimizer
	opts         adam.Options
}

func newPair(t *testing.T, m, reference *model, opts adam.Options, rule adam.Rule) pair {
	onlyInJob(t)
	return pair{m, reference, m.join(t, world.New, opts, rule), reference.join(t, adam.New, opts, rule), opts}
}

func (p pair) step(t *testing.T, step int, scale float64) adam.Result {
	t.Helper()
	p.m.ownGrads(step, world.Rank())
	p.reference.sumGrads(step, world.Size())
	got, err := p.o.StepScaled(scale)
	must(t, err)
	want, err := p.plain.StepScaled(scale * float64(world.Size()))
	if must(t, err); fmt.Sprint(got) != fmt.Sprint(want) || !p.m.gradsAre(p.opts.ZeroGrad) {
		t.Errorf("step %d gives %v, want %v; or ZeroGrad was not followed", step, got, want)
	}
	return got
}

func (p pair) check(t *testing.T) {
	t.Helper()
	wantSame(t, p.o, p.plain, p.m, p.reference)
}

func float32Pair(t *testing.T, opts adam.Options) pair {
	p := newPair(t, newModel[float32](small...), newModel[float32](small...), opts, new(adam.DefaultAdamWConfig()))
	p.step(t, 0, 1)
	return p
}

func TestRankHasTheBitsOfOneMachine(t *testing.T) {
	onlyInJob(t)
	amsgrad := adam.DefaultConfig()
	amsgrad.AMSGrad, amsgrad.WeightDecay = true, 0.1
	n := world.Size() // jobs of other sizes pair the options with other cases
	for _, rule := range []adam.Rule{new(adam.DefaultAdamWConfig()), &amsgrad, new(adam.DefaultLion()), new(adam.DefaultAdagrad()),
		new(adam.DefaultSGD()), &adam.SGD{LR: 0.01, Momentum: 0.9, Nesterov: true}} {
		for _, kind := range []struct {
			name            string
			split, together func(...int) *model
		}{
			{"float32", newModel[float32], newModel[float32]},
			{"float64", newModel[float64], newModel[float64]},
			{"bfloat16", newModel[half.BFloat16], newMixed[half.BFloat16, half.BFloat16]},
			{"bfloat16 with no master", newModel[half.BFloat16], newMixed[half.BFloat16, half.BFloat16]},
			{"float16", newModel[half.Float16], newMixed[half.Float16, half.Float16]},
			{"mixed", newMixed[half.BFloat16, float32], newMixed[half.BFloat16, float32]},
		} {
			for _, moments := range []adam.Precision{adam.Full, adam.BFloat16, adam.Packed} {
				if moments != adam.Full && kind.name == "float64" || moments == adam.Packed && rule == adam.Rule(&amsgrad) {
					continue
				}
				n++
				opts := adam.Options{Moments: moments, NoMaster: strings.Contains(kind.name, "master"), MaxNorm: float64(n % 2), ZeroGrad: n%4 > 1, Seed: 5}
				t.Run(fmt.Sprintf("%T/%s/%+v", rule, kind.name, opts), func(t *testing.T) {
					sizes := []int{0, 1, 50_001, 3, 777}
					p := newPair(t, kind.split(sizes...), kind.together(sizes...), opts, rule)
					p.step(t, n, 1)
					p.step(t, n+1, 1000)
					p.check(t)
				})
			}
		}
	}
}

func TestRankKeepsSGDsMomentWhileMomentumIsZero(t *testing.T) {
	sgd := adam.SGD{LR: 0.01, Dampening: 0.5}
	p := newPair(t, newModel[float32](small...), newModel[float32](small...), adam.Options{}, &sgd)
	for step, nextMomentum := range []float64{0.9, 0.9, 0, 0.9, 0.9} {
		p.step(t, step, 1)
		p.check(t)
		sgd.Momentum = nextMomentum

		path := filepath.Join(shared, "momentum")
		must(t, p.o.SaveFile(path, nil))
		for _, param := range p.m.params { // so that all state comes from the file
			must(t, adam.SetState(p.o, param, adam.State[float32]{}))
		}
		_, err := p.o.LoadFile(path)
		must(t, err)
		p.check(t)
	}
}

func TestRankStepsManyBuckets(t *testing.T) {
	onlyInJob(t)
	for _, opts := range []adam.Options{{ZeroGrad: true, Moments: adam.Packed, Threads: 2}, {MaxNorm: 1}} {
		p := newPair(t, newModel[half.BFloat16](large...), newMixed[half.BFloat16, half.BFloat16](large...), opts, new(adam.DefaultConfig()))
		p.step(t, 0, 1)
		p.check(t)
	}
}

func TestRankSharesAnOverflow(t *testing.T) {
	onlyInJob(t)
	for _, x := range []float64{math.Inf(1), math.NaN(), 1e200} { // the last only has a square that overflows
		p := newPair(t, newModel[float64](small...), newModel[float64](small...), adam.Options{MaxNorm: 1, ZeroGrad: true}, new(adam.DefaultConfig()))
		p.m.spoil = func(step, rank int) (float64, bool) { return x, step == 1 && rank == world.Size()-1 }
		p.reference.spoil = p.m.spoil
		for step := range 3 {
			if got := p.step(t, step, 3); got.Skipped != (step == 1 && x != 1e200) {
				t.Errorf("with %v, step %d gives %v", x, step, got)
			}
		}
		p.check(t)
	}
}

func TestRankStepsWithoutAllocating(t *testing.T) {
	p := float32Pair(t, adam.Options{MaxNorm: 1})
	if n := testing.AllocsPerRun(5, func() { _, _ = p.o.Step() }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRankHoldsItsShare(t *testing.T) {
	onlyInJob(t)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	const repeats, elements, frozen = 100, 16_385 + 10_000, 10_001
	m := newModel[float32](slices.Repeat([]int{16_385, frozen, 10_000, frozen}, repeats)...)
	for _, p := range m.params {
		if p := p.(*adam.Param[float32]); len(p.Value) != frozen {
			p.Grad = make([]float32, len(p.Value))
		}
	}
	o, before := m.join(t, world.New, adam.Options{SkipNonFinite: true}, new(adam.DefaultConfig())), heap()
	_, err := o.Step()
	must(t, err)
	wantShare := 12.0 * repeats * elements / float64(world.Size())
	if got := (heap() - before) / wantShare; math.Abs(got-1) > 0.05 {
		t.Errorf("rank %d holds %.2f of its share", world.Rank(), got)
	}
	if must(t, o.Remove(m.params...)); heap()-before > wantShare/20 {
		t.Errorf("rank %d keeps %.0f bytes for no parameter", world.Rank(), heap()-before)
	}
	runtime.KeepAlive(o)
	runtime.KeepAlive(m)
}

// Each tensor is a block of its own, and a rank has more than it sums at once.
func TestRankSumsANormInParts(t *testing.T) {
	sizes := append(slices.Repeat([]int{100}, 600), 40_000)
	p := newPair(t, newModel[float64](sizes...), newModel[float64](sizes...), adam.Options{}, new(adam.DefaultConfig()))
	for _, x := range []float64{1, 1e200} {
		p.m.spoil = func(int, int) (float64, bool) { return x, true }
		p.reference.spoil = p.m.spoil
		p.m.ownGrads(0, world.Rank())
		p.reference.sumGrads(0, world.Size())
		got, err := p.o.TotalGradNorm()
		must(t, err)
		want, err := p.plain.TotalGradNorm()
		if must(t, err); got != want/float64(world.Size()) {
			t.Errorf("the norm is %v, and that of the sum %v", got, want)
		}
	}
}

func TestRankAddTakesTheFirstValueAndMeanIsShared(t *testing.T) {
	p := float32Pair(t, adam.Options{})
	w := &adam.Param[float32]{Value: []float32{float32(world.Rank() + 1)}}
	must(t, p.o.Add(new(adam.DefaultConfig()), w))
	mean, err := world.Mean(float64(2 * world.Rank()))
	if must(t, err); w.Value[0] != 1 || mean != float64(world.Size()-1) {
		t.Errorf("the value is %v and the mean %v", w.Value, mean)
	}
	wantError(t, p.o.Add(new(adam.DefaultConfig()), &adam.Table[float32]{Name: "e", Width: 1}), adam.ErrConfig, `"e"`, "Table")
}

func TestRankReadsAndChangesState(t *testing.T) {
	for _, moments := range []adam.Precision{adam.Full, adam.Packed} {
		p := float32Pair(t, adam.Options{Moments: moments})
		var results [2][]any
		for i, side := range []struct {
			o *adam.Optimizer
			m *model
		}{{p.o, p.m}, {p.plain, p.reference}} {
			state, err := adam.StateOf[float32](side.o, side.m.params[2])
			must(t, err)
			results[i] = append(results[i], slices.Clone(state.M), state.V, state.Step)
			slices.Reverse(state.M)
			must(t, adam.SetState(side.o, side.m.params[2], state))
			must(t, adam.SetState(side.o, side.m.params[6], adam.State[float32]{}))
			some, err := side.o.GradNorm(side.m.params[2], side.m.params[3])
			must(t, err)
			all, err := side.o.TotalGradNorm()
			must(t, err)
			if size := float64(world.Size()); i == 1 {
				some, all = some/size, all/size
			}
			results[i] = append(results[i], some, all)
			must(t, side.o.Remove(side.m.params[4]))
		}
		if !reflect.DeepEqual(results[0], results[1]) {
			t.Errorf("the state or the norms differ; the norms are %v, want %v", results[0][3:], results[1][3:])
		}
		p.step(t, 1, 1)
		p.check(t)
	}
}

// onRoot returns x on rank 0, and elsewhere nothing.
func onRoot[T any](x T) (nothing T) {
	if world.Rank() == 0 {
		return x
	}
	return nothing
}

func TestRankLoadsAndSaves(t *testing.T) {
	loadAndSave(t, adam.BFloat16)
	loadAndSave(t, adam.Packed)
}

func loadAndSave(t *testing.T, moments adam.Precision) {
	from := float32Pair(t, adam.Options{Seed: 9})
	run, weights := onRoot(filepath.Join(shared, "run")), onRoot(filepath.Join(shared, "model.safetensors"))
	must(t, from.o.SaveFile(run, onRoot(map[string]string{"a": "b"})))
	from.step(t, 1, 1)
	must(t, from.o.SaveWeights(weights, adam.SaveOptions{}))
	file, err := os.ReadFile(filepath.Join(shared, "run"))
	must(t, err)

	p := newPair(t, newModel[half.BFloat16](small...), newMixed[half.BFloat16, half.BFloat16](small...), adam.Options{Moments: moments}, new(adam.DefaultConfig()))
	_, err = p.o.LoadFile(run)
	wantError(t, err, adam.ErrCheckpoint, "Convert", shared)
	_, err = p.o.LoadFile(onRoot(run + "x"))
	wantError(t, err, fs.ErrNotExist, "rank 0")
	_, err = p.o.Load(onRoot[io.ReaderAt](bytes.NewReader(file[:len(file)/2])), onRoot(int64(len(file))), adam.LoadOptions{Convert: true})
	wantError(t, err, adam.ErrCheckpoint, "changed")
	p.check(t)

	meta, err := p.o.Load(onRoot[io.ReaderAt](bytes.NewReader(file)), onRoot(int64(len(file))), adam.LoadOptions{Convert: true})
	if must(t, err); meta["a"] != "b" {
		t.Errorf("the meta is %v", meta)
	}
	_, err = p.plain.Load(bytes.NewReader(file), int64(len(file)), adam.LoadOptions{Convert: true})
	must(t, err)
	p.step(t, 1, 1)
	p.check(t)

	skip := adam.WeightOptions{AllowMissing: true, Rename: func(name string) string { return strings.ReplaceAll(name, "w1", "") }}
	got, err := p.o.LoadWeights(onRoot(shared), skip)
	must(t, err)
	want, err := p.plain.LoadWeights(shared, skip)
	if must(t, err); !reflect.DeepEqual(got, want) || len(got.Missing) != 1 {
		t.Errorf("the report is %v, want %v", got, want)
	}
	_, err = p.o.LoadWeights(weights, adam.WeightOptions{Rename: func(string) string { return "w" }})
	wantError(t, err, adam.ErrCheckpoint, "both renamed")
	p.check(t)
}

func TestRankFindsAModelAndKeepsItsShape(t *testing.T) {
	onlyInJob(t)
	dir, shape := onRoot(t.TempDir()), []int{10, 32}
	with := func(shape []int) *adam.Optimizer {
		o, err := world.New(adam.Options{})
		must(t, err)
		must(t, o.Add(new(adam.DefaultConfig()), &adam.Param[float32]{Name: "w", Shape: shape, Value: make([]float32, 320)}))
		return o
	}
	must(t, with(shape).SaveWeights(filepath.Join(dir, "a.safetensors"), adam.SaveOptions{}))
	o := with(nil)
	_, err := o.LoadWeights(dir, adam.WeightOptions{})
	must(t, err)
	must(t, o.SaveWeights(filepath.Join(dir, "b.safetensors"), adam.SaveOptions{}))
	_, err = with(shape).LoadWeights(filepath.Join(dir, "b.safetensors"), adam.WeightOptions{}) // which refuses another shape
	must(t, err)
	_, err = o.LoadWeights(dir, adam.WeightOptions{})
	wantError(t, err, adam.ErrCheckpoint, "a.safetensors, b.safetensors")
}

// The other ranks are not told where the base is.
func TestRankSavesWithABase(t *testing.T) {
	onlyInJob(t)
	const llama = "../testdata/models/llama"
	path := onRoot(filepath.Join(t.TempDir(), "model.safetensors"))
	with := func(params ...adam.Parameter) *adam.Optimizer {
		o, err := world.New(adam.Options{})
		must(t, err)
		must(t, o.Add(new(adam.DefaultConfig()), params...))
		return o
	}
	o := with(&adam.Param[float32]{Name: "head", Value: []float32{7}})
	wantError(t, o.SaveWeights(path, adam.SaveOptions{Base: onRoot(llama + "x")}), fs.ErrNotExist, "rank 0")
	must(t, o.SaveWeights(path, adam.SaveOptions{Base: onRoot(llama)}))

	head, norm := &adam.Param[float32]{Name: "head", Value: []float32{0}}, &adam.Param[float32]{Name: "model.norm.weight", Value: make([]float32, 4)}
	_, err := with(head, norm).LoadWeights(path, adam.WeightOptions{})
	if must(t, err); head.Value[0] != 7 || norm.Value[3] != 1 {
		t.Errorf("the file has %v and %v", head.Value, norm.Value)
	}
}

// A fullDisk takes so many bytes.
type fullDisk int

func (d *fullDisk) Write(b []byte) (int, error) {
	if *d -= fullDisk(len(b)); *d < 0 {
		return 0, syscall.ENOSPC
	}
	return len(b), nil
}

func TestRankHearsOfAFullDisk(t *testing.T) {
	p := float32Pair(t, adam.Options{})
	wantError(t, p.o.Save(onRoot[io.Writer](new(fullDisk(500_000))), nil), syscall.ENOSPC, "rank 0", "no space")
	wantError(t, p.o.SaveFile(filepath.Join(shared, "no", "folder"), nil), fs.ErrNotExist, "rank 0")
	p.check(t)
}

// eachFieldChanged runs test once for each exported field of a struct, which is changed meanwhile on the last rank.
func eachFieldChanged(settings any, test func(name string)) {
	for field, value := range reflect.ValueOf(settings).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		before := reflect.ValueOf(value.Interface())
		switch {
		case world.Rank() < world.Size()-1:
		case value.CanFloat():
			value.SetFloat(value.Float() + 0x1p-50) // less than float32 shows in a beta
		case value.CanInt():
			value.SetInt(value.Int() + 1)
		case value.CanUint():
			value.SetUint(value.Uint() + 1)
		default:
			value.SetBool(!value.Bool())
		}
		test(field.Name)
		value.Set(before)
	}
}

func TestRankComparesEverySetting(t *testing.T) {
	onlyInJob(t)
	if world.Size() == 1 {
		t.Skip("needs two ranks")
	}
	for _, rule := range []adam.Rule{new(adam.DefaultConfig()), new(adam.DefaultLion()), new(adam.DefaultAdagrad()), &adam.SGD{LR: 0.01, Momentum: 0.9}} {
		o := newModel[float32](3).join(t, world.New, adam.Options{}, rule)
		empty, err := world.New(adam.Options{})
		must(t, err)
		eachFieldChanged(rule, func(name string) {
			_, err := o.Step()
			wantError(t, err, adam.ErrConfig, "ranks differ", name)
			wantError(t, empty.AddGroup(rule, newModel[float32](3).params...), adam.ErrConfig, "ranks differ", name)
		})
	}
	var opts adam.Options
	eachFieldChanged(&opts, func(name string) {
		if name == "Target" { // the last rank's CPU may lack the next one
			return
		}
		_, err := world.New(opts)
		if name == "Threads" {
			must(t, err)
		} else {
			wantError(t, err, adam.ErrConfig, "ranks differ", name)
		}
	})
}

func TestRankHearsOfADifference(t *testing.T) {
	cfg := new(adam.DefaultConfig())
	p := newPair(t, newModel[float32](small...), newModel[float32](small...), adam.Options{SkipNonFinite: true}, cfg)
	if world.Size() == 1 {
		t.Skip("needs two ranks")
	}
	other, last, odd := float32Pair(t, adam.Options{}).o, fmt.Sprint("rank ", world.Size()-1), world.Rank()/(world.Size()-1)
	second := func(_ any, err error) error { return err }
	add := func(name string, n int) error {
		return p.o.Add(cfg, &adam.Param[float32]{Name: name, Value: make([]float32, n)})
	}
	either := func(calls ...func() error) error { return calls[odd]() }
	step := func() error { return second(p.o.Step()) }
	weights := filepath.Join(shared, "weights")
	must(t, p.o.SaveWeights(weights, adam.SaveOptions{}))

	wantError(t, second(world.New(adam.Options{Seed: uint64(odd)})), adam.ErrConfig, last, "Seed")
	wantError(t, add([]string{"a", "b"}[odd], 1), adam.ErrConfig, last, `"a"`, `"b"`)
	wantError(t, add("a", 1+odd), adam.ErrConfig, last, `"a" with the shape "[2]"`)
	wantError(t, add([]string{"a", "w1"}[odd], 1), adam.ErrName, last, "taken")
	wantError(t, second(p.o.StepScaled(float64(1+odd))), adam.ErrConfig, last, "scale 2")
	wantError(t, second((&adam.LossScale{Scale: 1, Interval: 1 - odd}).Step(p.o)), adam.ErrConfig, last, "Interval")
	wantError(t, either(step, func() error { return second(other.Step()) }), adam.ErrConfig, last, "optimizer")
	wantError(t, either(step, func() error { return second(world.Mean(1)) }), adam.ErrConfig, last, "Step", "Mean")
	wantError(t, either(step, world.Close), adam.ErrConfig, last, "Close")
	wantError(t, p.o.Remove(p.m.params[odd]), adam.ErrConfig, last, "w0", "w1")
	wantError(t, adam.SetState(p.o, p.m.params[1], adam.State[float32]{M: []float32{float32(odd)}}), adam.ErrConfig, last, "checksum of M")
	wantError(t, second(p.o.LoadWeights(weights, adam.WeightOptions{Rename: func(name string) string { return name[odd:] }})), adam.ErrConfig, last, "w0")
	cfg.LR += float64(odd)
	wantError(t, step(), adam.ErrConfig, last, `"w0" with LR 1.001`)
	cfg.LR = adam.DefaultConfig().LR
	p.m.params[1].(*adam.Param[float32]).Grad = make([]float32, 1+odd)
	wantError(t, step(), adam.ErrLength, last, "w1")

	p.step(t, 0, 1)
	p.check(t)
	must(t, add("a", 1))
}
