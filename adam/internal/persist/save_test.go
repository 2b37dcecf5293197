package persist

import (
	"bytes"
	"maps"
	"os"
	"testing"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
)

func TestACheckpointNamesItsTensorsAsPyTorchDoes(t *testing.T) {
	content := saved(t, trained(t))
	file, err := checkpoint.Read(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	got := map[string]checkpoint.DType{}
	for _, tensor := range file.Tensors {
		got[tensor.Name] = tensor.DType
	}
	want := map[string]checkpoint.DType{
		"w": "BF16", "w.step": "I64", "w.exp_avg": "F32", "w.exp_avg_sq": "F32", "w.master": "F32",
		"b": "F32", "b.step": "I64", "b.exp_avg": "F32",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRefusedMetaLeavesTheOldFile(t *testing.T) {
	f, path := trained(t), onDisk(t, []byte("old"))
	wantError(t, f.SaveFile(path, map[string]string{"simdop.seed": "1"}, 0), fault.ErrName, "reserve")
	wantError(t, f.SaveFile(path, map[string]string{"key": "\xff"}, 0), fault.ErrConfig, "UTF-8")
	if content, err := os.ReadFile(path); string(content) != "old" {
		t.Errorf("the file has %q, %v", content, err)
	}
}
