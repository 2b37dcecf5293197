package adam_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// testdata/models.py wrote the files in this folder.
const models = "testdata/models/"

// llama returns an optimizer with zeros in the shapes of that model, and the weights that PyTorch has.
func llama[T adam.Element](t *testing.T) (*adam.Optimizer, []*adam.Param[T], tensors) {
	want, h := readTensors(t, models+"llama-float32.safetensors")
	o := newOptimizer(t, adam.Options{}, withLR(0.1))
	var params []*adam.Param[T]
	for _, tensor := range safetensors.InNameOrder(h.Tensors) {
		p := &adam.Param[T]{Name: tensor.Name, Value: make([]T, tensor.Elements())}
		for _, d := range tensor.Shape {
			p.Shape = append(p.Shape, int(d))
		}
		must(t, o.Add(withLR(0.1), p))
		params = append(params, p)
	}
	return o, params, want
}

func wantTensors(t *testing.T, got, want tensors) {
	t.Helper()
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func mustLoadWeights(t testing.TB, o *adam.Optimizer, path string) adam.WeightReport {
	t.Helper()
	report, err := o.LoadWeights(path, adam.WeightOptions{})
	must(t, err)
	return report
}

func wantLlama(t *testing.T, path string) {
	t.Helper()
	o, _, want := llama[float32](t)
	if report := mustLoadWeights(t, o, path); len(report.Missing)+len(report.Unused) > 0 {
		t.Errorf("the report is %v", report)
	}
	wantTensors(t, stateOf(t, o), want)
}

func TestShardsOfTransformersLoad(t *testing.T) {
	wantLlama(t, models+"llama")
	wantLlama(t, models+"llama/"+indexFile)
}

func TestHuggingFaceCacheLoads(t *testing.T) {
	cache := t.TempDir()
	snapshot := filepath.Join(cache, "snapshots", "0a1b")
	must(t, os.CopyFS(filepath.Join(cache, "blobs"), os.DirFS(models+"llama")))
	must(t, os.MkdirAll(snapshot, 0o777))
	files, err := os.ReadDir(models + "llama")
	must(t, err)
	for i, f := range files {
		hash := string(rune('a' + i))
		must(t, os.Rename(filepath.Join(cache, "blobs", f.Name()), filepath.Join(cache, "blobs", hash)))
		if err := os.Symlink(filepath.Join("..", "..", "blobs", hash), filepath.Join(snapshot, f.Name())); err != nil {
			t.Skip(err)
		}
	}
	wantLlama(t, snapshot)
	wantLlama(t, filepath.Join(snapshot, indexFile))
}

func TestTiedWeightLoadsUnderEitherName(t *testing.T) {
	file, _ := readTensors(t, models+"tied.safetensors")
	for _, path := range []string{"tied.safetensors", "tied"} {
		for _, names := range [][]string{{"embed.weight"}, {"head.weight"}, {"embed.weight", "head.weight"}} {
			o, want := newOptimizer(t, adam.Options{}, withLR(0.1)), tensors{}
			for _, name := range names {
				must(t, o.Add(withLR(0.1), uniform[float32]("our."+name, 10, 0, 0)))
				want["our."+name] = file["embed.weight"]
			}
			report, err := o.LoadWeights(models+path, adam.WeightOptions{Rename: func(name string) string { return "our." + name }})
			if must(t, err); !slices.Equal(report.Unused, []string{"head.bias"}) {
				t.Errorf("%s, %v: unused are %v", path, names, report.Unused)
			}
			wantTensors(t, stateOf(t, o), want)
		}
	}
}

// batchNorm returns an optimizer of that model, and a function that is its train(as_go=True).
func batchNorm(t *testing.T) (*adam.Optimizer, func()) {
	mean := &adam.Buffer[float32]{Name: "1.running_mean", Value: make([]float32, 4)}
	batches := &adam.Buffer[int64]{Name: "1.num_batches_tracked", Shape: []int{}, Value: make([]int64, 1)}
	o := newOptimizer(t, adam.Options{}, nil, mean, batches, &adam.Buffer[float32]{Name: "1.running_var", Value: make([]float32, 4)})
	params := []*adam.Param[float32]{uniform[float32]("0.weight", 12, 0, 0), uniform[float32]("0.bias", 4, 0, 0),
		uniform[float32]("1.weight", 4, 0, 0), uniform[float32]("1.bias", 4, 0, 0)}
	params[0].Shape = []int{4, 3}
	for _, p := range params {
		must(t, o.Add(withLR(0.01), p))
	}
	return o, func() {
		for range 3 {
			for i := range mean.Value {
				mean.Value[i] /= 2
			}
			batches.Value[0]++
			for _, p := range params {
				copy(p.Grad, p.Value)
			}
			mustStep(t, o)
		}
	}
}

func TestBatchNormLoads(t *testing.T) {
	o, _ := batchNorm(t)
	mustLoadWeights(t, o, models+"batchnorm.safetensors")
	want, _ := readTensors(t, models+"batchnorm.safetensors")
	wantTensors(t, stateOf(t, o), want)

	o, _ = batchNorm(t)
	_, err := o.LoadFile(models + "batchnorm-run.safetensors")
	must(t, err)
	want, _ = readTensors(t, models+"batchnorm-run.safetensors")
	wantTensors(t, stateOf(t, o), want)
}

func TestPyTorchTakesOurModels(t *testing.T) {
	dir := t.TempDir()
	check := python(t, "models.py", dir)
	o, params, _ := llama[half.BFloat16](t)
	mustLoadWeights(t, o, models+"llama")
	for _, p := range params {
		for i, x := range p.Value {
			p.Value[i] = half.ToBFloat16(2 * x.Float32())
		}
	}
	must(t, o.SaveWeights(filepath.Join(dir, "model.safetensors"), adam.SaveOptions{}))

	head := uniform[float32]("score.weight", 8, 0.5, 0)
	head.Shape = []int{2, 4}
	o = newOptimizer(t, adam.Options{}, withLR(0.1), head, uniform[float32]("model.layers.0.mlp.up_proj.weight", 24, 0.25, 0))
	must(t, os.Mkdir(filepath.Join(dir, "classifier"), 0o777))
	must(t, o.SaveWeights(filepath.Join(dir, "classifier", "model.safetensors"), adam.SaveOptions{Base: models + "llama"}))

	o, train := batchNorm(t)
	_, err := o.LoadFile(models + "batchnorm-run.safetensors")
	must(t, err)
	train()
	must(t, o.SaveWeights(filepath.Join(dir, "batchnorm.safetensors"), adam.SaveOptions{}))
	must(t, o.SaveFile(filepath.Join(dir, "batchnorm-run.safetensors"), nil))
	if out, err := check.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
