package adam_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

func savedBytes(t *testing.T, o *adam.Optimizer) []byte {
	var file bytes.Buffer
	must(t, o.Save(&file, nil))
	return file.Bytes()
}

func loadConverting(o *adam.Optimizer, file []byte) error {
	_, err := o.Load(bytes.NewReader(file), int64(len(file)), adam.LoadOptions{Convert: true})
	return err
}

func TestSaveWritesTheBytesOfSaveFile(t *testing.T) {
	o := zoo2(t)
	mustStep(t, o)
	if file, err := os.ReadFile(save(t, o)); !bytes.Equal(file, savedBytes(t, o)) {
		t.Errorf("the bytes differ (%v)", err)
	}
}

func TestLoadConvertsBetweenFloatTypes(t *testing.T) {
	betweenFloatTypes(t, func(t *testing.T, from, to floatType, numbers []float64) {
		source := newOptimizer(t, adam.Options{}, amsgrad(), from.param(numbers))
		mustStep(t, source)
		saved, file := stateOf(t, source), savedBytes(t, source)
		weights := saved["w"]
		if from.narrow {
			weights = saved["w.master"]
		}
		options := []adam.Options{{}}
		if to.name == "half.BFloat16" {
			options = append(options, adam.Options{NoMaster: true, Moments: adam.BFloat16})
		}
		for _, opts := range options {
			want, moments := tensors{"w": to.round(weights), "w.step": {1}}, to
			if to.narrow && !opts.NoMaster {
				want["w.master"], moments = asFloat32.round(weights), asFloat32
			}
			for _, name := range []string{"w.exp_avg", "w.exp_avg_sq", "w.max_exp_avg_sq"} {
				want[name] = moments.round(saved[name])
			}
			o := newOptimizer(t, opts, amsgrad(), to.param(make([]float64, len(numbers))))
			if from.name != to.name {
				wantError(t, loadBytes(o, file), adam.ErrCheckpoint, "Convert")
			}
			must(t, loadConverting(o, file))
			wantSameTensors(t, stateOf(t, o), want)
		}
	})
}

func TestConvertingLoadRefuses(t *testing.T) {
	source := newOptimizer(t, adam.Options{}, withLR(0), uniform[float64]("w", 1, 1e6, 1e30))
	mustStep(t, source)
	w := uniform[float64]("w", 1, 0, 0)
	for words, o := range map[string]*adam.Optimizer{
		`"w" has 1e+06, which overflows float16`: newOptimizer(t, adam.Options{}, withLR(0), uniform[half.Float16]("w", 1, 0, 0)),
		`"w.exp_avg_sq" has`:                     newOptimizer(t, adam.Options{}, withLR(0), uniform[float32]("w", 1, 0, 0)),
		"set AMSGrad":                            newOptimizer(t, adam.Options{}, amsgrad(), w),
		`added under "lion"`:                     withRule(t, adam.Options{}, new(adam.DefaultLion()), w),
	} {
		before := digest(t, o)
		if wantError(t, loadConverting(o, savedBytes(t, source)), adam.ErrCheckpoint, words); digest(t, o) != before {
			t.Errorf("%s: the refused file changed something", words)
		}
	}

	// Only a 16-bit value has a master copy; any other would round a float64.
	file := encoded(t, stored{"w", "F64", nil, []float64{0.1}}, stored{"w.master", "F32", nil, []float32{0.1}})
	err := loadConverting(newOptimizer(t, adam.Options{}, withLR(0), uniform[float32]("w", 1, 0, 0)), []byte(file))
	wantError(t, err, adam.ErrCheckpoint, `"w.master" is extra`)
}

func TestReadersPassOverAStaleMaster(t *testing.T) {
	// The masters are good, stale, too large for float16 and stale, and of a row never listed.
	file := encoded(t, stored{"w", "BF16", []int64{4}, []uint16{0x3f80, 0x4000, 0x4000, 0x4000}},
		stored{"w.master", "F32", []int64{4}, []float32{1 + 0x1p-10, 1, 1e30, 0}})
	dir := folderOf(t, map[string]string{"model.safetensors": file})
	for _, to := range floatTypes {
		for _, load := range []func(*adam.Optimizer){
			func(o *adam.Optimizer) { mustLoadWeights(t, o, dir) },
			func(o *adam.Optimizer) { must(t, loadConverting(o, []byte(file))) },
		} {
			o, want := newOptimizer(t, adam.Options{}, withLR(0), to.param(make([]float64, 4))), []float64{1 + 0x1p-10, 2, 2, 2}
			load(o)
			mustStep(t, o) // the last reader
			got := stateOf(t, o)
			if wantTensors(t, tensors{"w": got["w"]}, tensors{"w": to.round(want)}); to.narrow {
				wantTensors(t, tensors{"master": got["w.master"]}, tensors{"master": want})
			}
		}
	}
}

func TestEveryKindOfStateIsSavedAsVersion2AndResumes(t *testing.T) {
	wide := folderOf(t, map[string]string{"model.safetensors": encoded(t, stored{"w", "F32", nil, []float32{0.1}})})
	warm := adam.State[float32]{V: []float32{4}}
	for name, c := range map[string]struct {
		rule    adam.Rule
		buffer  adam.Parameter
		prepare func(*adam.Optimizer, adam.Parameter)
	}{
		"Adam":            {withLR(1), nil, func(o *adam.Optimizer, _ adam.Parameter) { mustStep(t, o) }},
		"Lion, unstepped": {new(adam.DefaultLion()), nil, nil},
		"Lion":            {new(adam.DefaultLion()), nil, func(o *adam.Optimizer, _ adam.Parameter) { mustStep(t, o) }},
		"float buffer":    {withLR(1), &adam.Buffer[float32]{Name: "b", Value: []float32{1}}, nil},
		"bool buffer":     {withLR(1), &adam.Buffer[bool]{Name: "b", Value: []bool{true}}, nil},
		"moments at 0":    {withLR(1), nil, func(o *adam.Optimizer, w adam.Parameter) { must(t, adam.SetState(o, w, warm)) }},
		"master at 0":     {withLR(1), nil, func(o *adam.Optimizer, _ adam.Parameter) { mustLoadWeights(t, o, wide) }},
		"master, stepped": {withLR(1), nil, func(o *adam.Optimizer, _ adam.Parameter) { mustLoadWeights(t, o, wide); mustStep(t, o) }},
	} {
		begin := func() (*adam.Optimizer, adam.Parameter) {
			w := uniform[half.BFloat16]("w", 1, 1, 1)
			o := withRule(t, adam.Options{}, c.rule, w)
			if c.buffer != nil {
				must(t, o.Add(nil, c.buffer))
			}
			return o, w
		}
		o, w := begin()
		if c.prepare != nil {
			c.prepare(o, w)
		}
		if _, h := readTensors(t, save(t, o)); h.Meta["simdop.version"] != "2" {
			t.Errorf("%s: the version is %s, want 2", name, h.Meta["simdop.version"])
		}
		resumed, _ := begin()
		mustStep(t, resumed) // which the load must undo
		must(t, loadBytes(resumed, savedBytes(t, o)))
		for range 2 {
			if digest(t, resumed) != digest(t, o) {
				t.Errorf("%s: the resumed run differs", name)
			}
			mustStep(t, o)
			mustStep(t, resumed)
		}
	}
}

func TestAHalfLoadEndsWhenAllIsWrittenAgain(t *testing.T) {
	a, b := uniform[float32]("a", 4, 1, 1), uniform[float32]("b", 4, 1, 1)
	o := newOptimizer(t, adam.Options{}, withLR(0.1), a, b)
	mustStep(t, o)
	file, weights := savedBytes(t, o), filepath.Join(t.TempDir(), "w")
	must(t, o.SaveWeights(weights, adam.SaveOptions{}))
	_, err := o.Load(&failingDisk{bytes.NewReader(file), len(file) + dataStart(file) + 40}, int64(len(file)), adam.LoadOptions{})
	wantError(t, err, errDisk)
	for _, repair := range []func(){
		func() { must(t, adam.SetState(o, a, adam.State[float32]{})) },
		func() { mustLoadWeights(t, o, weights) },
		func() { must(t, o.Remove(b)) },
	} {
		_, err = o.Step()
		wantError(t, err, adam.ErrCheckpoint, "load again")
		wantError(t, o.Save(new(bytes.Buffer), nil), adam.ErrCheckpoint)
		wantError(t, o.SaveWeights(weights, adam.SaveOptions{}), adam.ErrCheckpoint)
		repair()
	}
	mustStep(t, o)
}

func TestAFileCutDuringLoadWeightsStopsSteps(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 4, 1, 1))
	path := filepath.Join(t.TempDir(), "w")
	must(t, o.SaveWeights(path, adam.SaveOptions{}))
	file, err := os.ReadFile(path)
	must(t, err)
	_, err = o.LoadWeights(path, adam.WeightOptions{Rename: func(name string) string { // which runs once the header is read
		must(t, os.Truncate(path, int64(len(file)-1)))
		return name
	}})
	wantError(t, err, adam.ErrCheckpoint, path, "changed")
	_, err = o.Step()
	wantError(t, err, adam.ErrCheckpoint, "load again")
	must(t, os.WriteFile(path, file, 0o666))
	mustLoadWeights(t, o, path)
	mustStep(t, o)
}

// Its scales would be other tensors, as for LoadWeights.
func TestConvertRefusesAnEightBitFloat(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 1, 7, 0))
	file := []byte(encoded(t, stored{"w", "F8_E4M3", []int64{1}, []byte{0x38}}))
	wantError(t, loadConverting(o, file), adam.ErrCheckpoint, `"w" is F8_E4M3`)
}
