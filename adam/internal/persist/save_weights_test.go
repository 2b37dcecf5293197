package persist

import (
	"maps"
	"os"
	"reflect"
	"testing"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

func withPrefix(name string) string { return "model." + name }

func wantModel(t *testing.T, path string, wantMeta map[string]string, want tensors) {
	t.Helper()
	model, err := checkpoint.OpenModel(checkpoint.Local{}, path)
	must(t, err)
	defer model.Close()
	got := tensors{}
	for name, x := range model.Tensors {
		f, _ := checkpoint.FormatOf(x.Tensor)
		data := store.Address(make([]uint64, x.Elements()))
		numbers := make([]float64, x.Elements())
		must(t, x.Shard.ReadPiece(x.Tensor, f.Bytes(data, 0, len(numbers)), 0))
		for i := range numbers {
			numbers[i] = f.Load(data, i)
		}
		got[name] = tensor{f, x.Shape, numbers}
	}
	if !reflect.DeepEqual(got, want) || !maps.Equal(model.Meta, wantMeta) {
		t.Errorf("got %v with %v, want %v with %v", got, model.Meta, want, wantMeta)
	}
}

func TestSaveWeightsWritesOnlyTheValuesThatHaveAName(t *testing.T) {
	path := onDisk(t, nil)
	names := map[string]string{"w": "weight", "b": ""}
	must(t, trained(t).SaveWeights(path, func(name string) string { return names[name] }, ""))
	wantModel(t, path, map[string]string{"format": "pt"}, tensors{"weight": {format.BFloat16, []int64{2}, []float64{1, 2}}})
}

func TestSaveWeightsKeepsTheRestOfItsBaseWithItsShapesAndTies(t *testing.T) {
	meta := map[string]string{"model.b": "model.shared", "format": "pt"}
	path := onDisk(t, foreignFile(t, meta, tensors{
		"model.w":      {format.Float32, []int64{2, 1}, []float64{0, 0}},
		"model.shared": floats(0),
		"model.frozen": floats(5),
	}))
	must(t, trained(t).SaveWeights(path, withPrefix, path))
	wantModel(t, path, meta, tensors{
		"model.w":      {format.BFloat16, []int64{2, 1}, []float64{1, 2}},
		"model.shared": floats(7),
		"model.frozen": floats(5),
	})
}

func TestARefusedSaveOfWeightsLeavesTheOldFile(t *testing.T) {
	f := newFiles()
	add(t, f, "w", rule.Adam, format.Float32, 0)
	add(t, f, "b", rule.Adam, format.Float32, 0)
	base := onDisk(t, foreignFile(t, nil, tensors{"model.w": floats(1), "model.b": floats(2)}))
	_, err := f.LoadWeights(base, withoutPrefix, false)
	must(t, err)

	path := onDisk(t, []byte("old"))
	wantError(t, f.SaveWeights(path, nil, base), fault.ErrName, `"model.w"`)
	wantError(t, f.SaveWeights(path, func(string) string { return "same" }, ""), fault.ErrName, "both renamed")
	if content, err := os.ReadFile(path); string(content) != "old" {
		t.Errorf("the file has %q, %v", content, err)
	}
}
