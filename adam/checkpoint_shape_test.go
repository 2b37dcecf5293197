package adam_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// loaders has every way to load a file of one tensor.
var loaders = map[string]func(o *adam.Optimizer, path string) error{
	"LoadWeights": func(o *adam.Optimizer, path string) error {
		_, err := o.LoadWeights(path, adam.WeightOptions{})
		return err
	},
	"LoadFile": func(o *adam.Optimizer, path string) error {
		_, err := o.LoadFile(path)
		return err
	},
	"Load": func(o *adam.Optimizer, path string) error {
		file, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return loadBytes(o, file)
	},
}

// fileWith writes a tensor "w" of n bfloat16 numbers.
func fileWith(t *testing.T, n int, shape ...int64) string {
	dir := folderOf(t, map[string]string{"w": encoded(t, stored{"w", "BF16", shape, make([]uint16, n)})})
	return filepath.Join(dir, "w")
}

// wantSavedShape checks every tensor but the step count, in a checkpoint and in a file of weights.
func wantSavedShape(t *testing.T, o *adam.Optimizer, want ...int64) {
	t.Helper()
	weights := filepath.Join(t.TempDir(), "weights")
	must(t, o.SaveWeights(weights, adam.SaveOptions{}))
	for _, path := range []string{weights, save(t, o)} {
		_, h := readTensors(t, path)
		for _, tensor := range h.Tensors {
			if tensor.Name != "w.step" && !slices.Equal(tensor.Shape, want) {
				t.Errorf("%s has %s with the shape %v, want %v", filepath.Base(path), tensor.Name, tensor.Shape, want)
			}
		}
	}
}

func TestAParameterWithNoShapeIsSavedWithTheLoadedOne(t *testing.T) {
	for name, load := range loaders {
		t.Run(name, func(t *testing.T) {
			for _, p := range []adam.Parameter{
				uniform[half.BFloat16]("w", 320, 1, 1),
				&adam.Mixed[half.BFloat16]{Name: "w", Value: make([]half.BFloat16, 320), Grad: make([]float32, 320)},
				&adam.Buffer[half.BFloat16]{Name: "w", Value: make([]half.BFloat16, 320)},
			} {
				o := newOptimizer(t, adam.Options{}, withLR(0.1), p)
				must(t, load(o, fileWith(t, 320, 10, 32)))
				mustStep(t, o)
				wantSavedShape(t, o, 10, 32)

				wantError(t, load(o, fileWith(t, 6, 2, 3)), adam.ErrCheckpoint)
				wantSavedShape(t, o, 10, 32)

				must(t, load(o, fileWith(t, 320, 2, 5, 32)))
				wantSavedShape(t, o, 2, 5, 32)
			}
			scalar := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[half.BFloat16]("w", 1, 1, 1))
			must(t, load(scalar, fileWith(t, 1)))
			wantSavedShape(t, scalar)
		})
	}
}

func TestAFlatCheckpointLeavesTheLoadedShape(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[half.BFloat16]("w", 320, 1, 1))
	flat := save(t, o)
	mustLoadWeights(t, o, fileWith(t, 320, 10, 32))
	must(t, loaders["LoadFile"](o, flat))
	wantSavedShape(t, o, 10, 32)
}
