package adam_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// contentOf returns the type, the shape and the bytes of each tensor of a file, and its metadata.
func contentOf(t *testing.T, path string) (content, meta map[string]string) {
	file, err := os.ReadFile(path)
	must(t, err)
	h, err := safetensors.Read(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	content = map[string]string{}
	for _, tensor := range h.Tensors {
		content[tensor.Name] = fmt.Sprintf("%s %v %x", tensor.DType, tensor.Shape, file[h.Start:][tensor.Offsets[0]:tensor.Offsets[1]])
		if (h.Start+tensor.Offsets[0])%int64(tensor.DType.Size()) != 0 {
			t.Errorf("%s is not aligned", tensor.Name)
		}
	}
	return content, h.Meta
}

func wantStrings(t *testing.T, got, want map[string]string) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBaseIsCopiedWhateverItsTypes(t *testing.T) {
	const header = `{"__metadata__": {"license": "mit", "format": "mlx"},
		"packed": {"dtype": "F4", "shape": [2, 3], "data_offsets": [0, 3]},
		"future": {"dtype": "Q9", "shape": [7], "data_offsets": [3, 5]},
		"scaled": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [5, 6]},
		"none": {"dtype": "F32", "shape": [0, 4], "data_offsets": [6, 6]},
		"count": {"dtype": "U64", "shape": [], "data_offsets": [6, 14]},
		"head": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [14, 18]},
		"left out": {"dtype": "BF16", "shape": [1], "data_offsets": [18, 20]}}`
	file := string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + "abcdefghijklmnopqrst"
	dir := folderOf(t, map[string]string{"model.safetensors": file})
	path := filepath.Join(dir, "model.safetensors")
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("a", 2, 1, 0), uniform[float32]("b", 1, 2, 0), uniform[float32]("left out", 1, 3, 0))
	rename := func(name string) string { return map[string]string{"a": "head", "b": "new"}[name] }
	for _, base := range []string{path, dir} { // which is the file that is replaced
		must(t, o.SaveWeights(path, adam.SaveOptions{Base: base, Rename: rename}))
		content, meta := contentOf(t, path)
		wantStrings(t, content, map[string]string{
			"packed": "F4 [2 3] 616263", "future": "Q9 [7] 6465", "scaled": "F8_E4M3 [1] 66", "none": "F32 [0 4] ", "count": "U64 [] 6768696a6b6c6d6e",
			"head": "F32 [1 2] 0000803f0000803f", "left out": "BF16 [1] 7374", "new": "F32 [1] 00000040",
		})
		wantStrings(t, meta, map[string]string{"license": "mit", "format": "pt"})
	}
}

func TestBaseKeepsATieUnlessWeWriteBothNames(t *testing.T) {
	for _, names := range [][]string{{"embed.weight"}, {"head.weight"}, {"head.weight", "embed.weight"}} {
		o, want := newOptimizer(t, adam.Options{}, withLR(0.1)), tensors{}
		for i, name := range names {
			must(t, o.Add(withLR(0.1), uniform[float32](name, 10, float64(i), 0)))
		}
		want["head.weight"] = make([]float64, 10)
		want["embed.weight"] = slices.Repeat([]float64{float64(len(names) - 1)}, 10)
		path := filepath.Join(t.TempDir(), "w")
		must(t, o.SaveWeights(path, adam.SaveOptions{Base: models + "tied"}))
		m := openModel(t, path)
		wantTensors(t, tensors{"embed.weight": read[float32](t, m, "embed.weight", 10), "head.weight": read[float32](t, m, "head.weight", 10)}, want)
		content, meta := contentOf(t, path)
		isTied := meta["head.weight"] == "embed.weight"
		if content["embed.weight"][:9] != "F32 [5 2]" || isTied != (len(names) == 1) || len(content) != 1+len(names) {
			t.Errorf("%v give %v, with the metadata %v", names, content, meta)
		}
	}
}

func TestBaseMayNotHideWhatWasTrained(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w")
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("norm.weight", 4, 0, 0), uniform[float32]("copy", 48, 0, 0))
	ours := map[string]string{"model.norm.weight": "norm.weight", "model.embed_tokens.weight": "copy"}
	_, err := o.LoadWeights(models+"llama", adam.WeightOptions{Rename: func(name string) string { return ours[name] }})
	must(t, err)
	wantError(t, o.SaveWeights(path, adam.SaveOptions{Base: models + "llama"}), adam.ErrName, `"norm.weight" was loaded from "model.norm.weight"`)
	must(t, o.SaveWeights(path, adam.SaveOptions{Base: models + "llama", Rename: func(name string) string { return "model." + name }}))

	o = newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("proj.weight", 6, 0, 0))
	wantError(t, o.SaveWeights(path, adam.SaveOptions{Base: models + "float8.safetensors"}), adam.ErrConfig, `scale "proj.weight_scale"`)
	must(t, o.Add(nil, &adam.Buffer[float32]{Name: "proj.weight_scale", Value: []float32{1, 1}}))
	must(t, o.SaveWeights(path, adam.SaveOptions{Base: models + "float8.safetensors"}))

	stepped := newOptimizer(t, adam.Options{}, withLR(1e-3), uniform[half.BFloat16]("w", 1, 1, 1))
	mustStep(t, stepped)
	must(t, newOptimizer(t, adam.Options{}, withLR(0.1), uniform[half.BFloat16]("w", 1, 1, 0)).SaveWeights(path, adam.SaveOptions{Base: save(t, stepped)}))
	w := uniform[float32]("w", 1, 0, 0)
	if mustLoadWeights(t, newOptimizer(t, adam.Options{}, withLR(0.1), w), path); w.Value[0] != 1 {
		t.Errorf("the base's master copy has made the weight %v", w.Value[0])
	}
}

func TestATensorThatHasGrownPastBase(t *testing.T) {
	const embedding, norm = "model.embed_tokens.weight", "model.norm.weight"
	path := filepath.Join(t.TempDir(), "w")
	saveBeside := func(params ...adam.Parameter) error {
		return newOptimizer(t, adam.Options{}, withLR(0.1), params...).SaveWeights(path, adam.SaveOptions{Base: models + "llama"})
	}
	wantError(t, saveBeside(uniform[float32](embedding, 56, 0, 0)), adam.ErrLength, "56 elements", "[12 4]; give it a Shape")
	must(t, saveBeside(&adam.Table[float32]{Name: embedding, Width: 4, Value: make([]float32, 56)}, uniform[float32](norm, 5, 0, 0)))
	if content, _ := contentOf(t, path); content[embedding][:10] != "F32 [14 4]" || content[norm][:7] != "F32 [5]" {
		t.Errorf("the file has %v", content)
	}
}

func TestACheckpointAsBaseIsVerified(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 2, 1, 1))
	base, path := save(t, o), filepath.Join(t.TempDir(), "w")
	empty := newOptimizer(t, adam.Options{}, withLR(0.1))
	must(t, empty.SaveWeights(path, adam.SaveOptions{Base: base}))
	mustLoadWeights(t, o, path) // which the base's checksums would fail

	file, err := os.ReadFile(base)
	must(t, err)
	file[len(file)-1] ^= 1
	must(t, os.WriteFile(base, file, 0o666))
	wantError(t, empty.SaveWeights(path, adam.SaveOptions{Base: base}), adam.ErrCheckpoint, base, `"w" is corrupt`)
	got, _ := readTensors(t, path)
	wantTensors(t, got, tensors{"w": {1, 1}})
}

func TestASaveLeavesAShardedBaseWhole(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(models+"llama")))
	o := newOptimizer(t, adam.Options{}, withLR(0.1))
	for _, name := range []string{indexFile, "model-00002-of-00003.safetensors"} {
		wantError(t, o.SaveWeights(filepath.Join(dir, name), adam.SaveOptions{Base: dir}), adam.ErrConfig, name, "save as model.safetensors")
	}
	wantError(t, o.SaveWeights(filepath.Join(dir, "model.safetensors"), adam.SaveOptions{Base: dir + "x"}), fs.ErrNotExist, dir+"x")
	must(t, o.SaveWeights(filepath.Join(dir, "model.safetensors"), adam.SaveOptions{Base: dir}))
	wantLlama(t, filepath.Join(dir, "model.safetensors"))
	wantLlama(t, filepath.Join(dir, indexFile))
}

// A base that is cut once it has been opened stands for one that fails to read.
func TestABaseThatFailsLeavesTheOldFile(t *testing.T) {
	content := encoded(t, stored{"frozen", "F32", []int64{4}, make([]float32, 4)})
	dir := folderOf(t, map[string]string{"base": content, "old": "old"})
	base, path := filepath.Join(dir, "base"), filepath.Join(dir, "old")
	cut := func(name string) string {
		must(t, os.Truncate(base, int64(len(content)-1)))
		return name
	}
	err := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 1, 0, 0)).SaveWeights(path, adam.SaveOptions{Base: base, Rename: cut})
	wantError(t, err, adam.ErrCheckpoint, base, "changed while it was being read")
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the folder has %v", left)
	}
	if old, _ := os.ReadFile(path); string(old) != "old" {
		t.Errorf("the old file has become %q", old)
	}
}

// Rename is called once the base has been checked, and before its header is read again.
func TestABaseThatIsRewrittenLeavesTheOldFile(t *testing.T) {
	content := encoded(t, stored{"frozen", "F32", []int64{2, 2}, make([]float32, 4)})
	for _, edit := range [][2]string{{"frozen", "thawed"}, {"[2,2]", "[4,1]"}, {"[2,2]", "[4,4]"}, {"dtype", `"""""`}} {
		dir := folderOf(t, map[string]string{"base": content, "old": "old"})
		base, path := filepath.Join(dir, "base"), filepath.Join(dir, "old")
		rewrite := func(name string) string {
			must(t, os.WriteFile(base, []byte(strings.Replace(content, edit[0], edit[1], 1)), 0o666))
			return name
		}
		err := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("w", 1, 0, 0)).SaveWeights(path, adam.SaveOptions{Base: base, Rename: rewrite})
		wantError(t, err, adam.ErrCheckpoint, base, "changed while it was being read")
		if old, _ := os.ReadFile(path); string(old) != "old" {
			t.Errorf("the old file has become %q", old)
		}
	}
}

func TestABaseOfManyTensorsTakesLittleMemoryForEach(t *testing.T) {
	const count = 20_000
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("head", 1, 1, 0))
	sharded, path := emptyModel(t, 2*count, count, 4), filepath.Join(t.TempDir(), "w")
	want := map[string]string{"head": "F32 [1] 0000803f"}
	for _, tensor := range openModel(t, sharded).Tensors() {
		want[tensor.Name] = "BF16 [1] 0000"
	}
	for _, base := range []string{sharded, path} {
		megabytes := megabytesAllocatedBy(func() { must(t, o.SaveWeights(path, adam.SaveOptions{Base: base})) })
		if perTensor := megabytes * 1e6 / count; perTensor > 2000 {
			t.Errorf("a save allocates %.0f bytes for each tensor", perTensor)
		}
		if content, _ := contentOf(t, path); len(content) != count+1 || !maps.Equal(content, want) {
			t.Errorf("the file's %d tensors are not the base's and ours", len(content))
		}
	}
}
