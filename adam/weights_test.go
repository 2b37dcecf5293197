package adam_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/safetensors"
	"github.com/simdop/simdop/adam/weights"
)

const indexFile = "model.safetensors.index.json"

// A stored is a tensor of a file, with a slice of its numbers.
type stored struct {
	name  string
	dtype safetensors.DType
	shape []int64
	data  any
}

func encoded(t *testing.T, all ...stored) string {
	var list []*safetensors.Tensor
	var data bytes.Buffer
	for _, s := range all {
		list = append(list, safetensors.NewTensor(s.name, s.dtype, s.shape))
		must(t, binary.Write(&data, binary.LittleEndian, s.data))
	}
	return string(headerOf(t, nil, list...)) + data.String()
}

// folderOf writes the files that are not empty to a new folder.
func folderOf(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		if content != "" {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
		}
	}
	return dir
}

// misfit matches the errors of a sound model that does not fit the parameters.
var misfit = regexp.MustCompile(`^"z" (has|is) |^scales|^lacks "z"`)

// wantSameRefusal holds the other two ways to open a model to the error of LoadWeights.
func wantSameRefusal(t *testing.T, path string, want error) {
	t.Helper()
	_, fromOpen := weights.Open(path)
	fromSave := newOptimizer(t, adam.Options{}, withLR(0.1)).SaveWeights(filepath.Join(t.TempDir(), "w"), adam.SaveOptions{Base: path})
	for _, err := range []error{fromOpen, fromSave} {
		wantError(t, err, adam.ErrCheckpoint, want.Error())
	}
}

func TestBadModelsAreNamedAndChangeNothing(t *testing.T) {
	const (
		index   = "{\n" + `"weight_map": {"a": "first", "z": "last"}` + "\n}\n"
		pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0a1b\nsize 24\n"
	)
	a := stored{"a", "F32", []int64{1}, []float32{1}}
	z := func(dtype safetensors.DType, data any, shape ...int64) string {
		return encoded(t, stored{"z", dtype, shape, data})
	}
	good := z("F32", make([]float32, 6), 2, 3)
	zIn := func(file string) string { return strings.Replace(index, "last", file, 1) }
	load := func(file, content string, rename func(string) string) (dir string, changed bool, err error) {
		files := map[string]string{indexFile: index, "first": encoded(t, a), "last": good}
		files[file] = content
		last := uniform[half.Float16]("z", 6, 7, 1)
		last.Shape = []int{2, 3}
		o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[half.Float16]("a", 1, 7, 1), last)
		before, dir := digest(t, o), folderOf(t, files)
		_, err = o.LoadWeights(dir, adam.WeightOptions{Rename: rename})
		return dir, digest(t, o) != before, err
	}
	for _, text := range []string{index, "\ufeff" + index, strings.ReplaceAll(index, "\n", "\r\n"), zIn("./last")} {
		if _, changed, err := load(indexFile, text, nil); err != nil || !changed {
			t.Errorf("the index %q does not load: %v", text, err)
		}
	}
	for _, c := range []struct{ file, content, blamed, words string }{
		{"last", "", "last", `the index puts tensor "z" there`},
		{"last", good[:len(good)-1], "last", `truncated: tensor "z"`},
		{"last", good[:20], "last", "truncated"},
		{"last", pointer, "last", "Git LFS pointer"},
		{"last", "PK\x03\x04\x00\x00\x08\x08\x00\x00archive/data.pkl", "last", "PyTorch pickle"},
		{"last", "\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "last", "PyTorch pickle"},
		{"last", z("F32", make([]float32, 6), 3, 2), "last", `"z" has the shape [3 2], and "z" has [2 3], which is its transpose`},
		{"last", z("F32", make([]float32, 6), 6), "last", `"z" has the shape [6]`},
		{"last", z("F32", make([]float32, 8), 2, 4), "last", `"z" has the shape [2 4]`},
		{"last", z("I32", make([]int32, 6), 2, 3), "last", `"z" is I32`},
		{"last", z("F8_E4M3", make([]byte, 6), 2, 3), "last", `"z" is F8_E4M3, a float of 8 bits or fewer; such a model's scales are other tensors`},
		{"last", z("F8_E5M2", make([]byte, 6), 2, 3), "last", "scales are other tensors"},
		{"last", z("F32", []float32{5: -65520}, 2, 3), "last", `"z" has -65520, which overflows float16`},
		{"last", z("F64", []float64{math.NaN(), 5: 1e300}, 2, 3), "last", `"z" has 1e+300`},
		{"last", encoded(t, stored{"y", "U8", nil, []byte{1}}), "last", `lacks tensor "z"`},
		{"last", encoded(t, a), "last", `tensor "a", which is in first already`},
		{"first", encoded(t, a, stored{"y", "U8", nil, []byte{1}}), "first", `tensor "y", which the index does not list`},
		{"model.safetensors", pointer, "model.safetensors", "Git LFS pointer"},
		{indexFile, zIn("first"), "first", `lacks tensor "z"`},
		{indexFile, zIn("../last"), indexFile, `"z" in "../last", which is outside`},
		{indexFile, zIn(`..\\last`), indexFile, "outside its folder"},
		{indexFile, zIn("/last"), indexFile, "outside its folder"},
		{indexFile, pointer, indexFile, "Git LFS pointer"},
		{indexFile, index[:20], indexFile, "at byte 20 its JSON needs"},
		{indexFile, "{}", indexFile, "no weight_map"},
		{indexFile, `{"weight_map": {"a": "first"}}`, indexFile, `lacks "z"`},
		{indexFile, `{"weight_map": {"a": "first", "z": "last", "a": "last"}}`, indexFile, `"a" twice`},
		{"last", string(fileOf("{"+entryOf("z", "U8", "", 0, 1)+","+entryOf("z", "U8", "", 1, 2)+"}", 2)), "last", `"z" twice`},
		{"model.safetensors", string(fileOf("{"+entryOf("y", "U8", "", 1, 2)+","+entryOf("z", "U8", "2", 0, 2)+"}", 2)), "model.safetensors", `"y" starts at byte 1`},
		{indexFile, `{"weight_map": {},` + index[1:], indexFile, `"weight_map" twice`},
		{indexFile, `{"metadata": {"x": [{"y": 1, "y": 2}]},` + index[1:], indexFile, `"y" twice`},
		{indexFile, `{"metadata": {"total_size": 1e+-.},` + index[1:], indexFile, `its JSON needs a value, and has "1e+-."`},
		{indexFile, "", "", "has no .safetensors file"},
	} {
		dir, changed, err := load(c.file, c.content, nil)
		if wantError(t, err, adam.ErrCheckpoint, filepath.Join(dir, c.blamed)+": ", c.words); changed {
			t.Errorf("%v, and something changed", err)
		}
		if !misfit.MatchString(c.words) {
			wantSameRefusal(t, dir, err)
		}
	}
	dir, changed, err := load("last", good, func(string) string { return "a" })
	if wantError(t, err, adam.ErrCheckpoint, filepath.Join(dir, "last"), `"a" and "z" are both renamed`); changed {
		t.Errorf("%v, and something changed", err)
	}
	_, err = zoo(t).LoadWeights("testdata/absent", adam.WeightOptions{})
	wantError(t, err, fs.ErrNotExist, "absent")
}

func TestAnIndexIsHeldToTheShardOfEachTensor(t *testing.T) {
	tensor := func(name string) stored { return stored{name, "U8", nil, []byte{1}} }
	bIn := func(file string) (dir string) {
		return folderOf(t, map[string]string{
			indexFile: `{"weight_map": {"a": "first", "z": "last", "b": "` + file + `"}}`,
			"first":   encoded(t, tensor("a"), tensor("b")),
			"last":    encoded(t, tensor("z")),
		})
	}
	if got := openModel(t, bIn("./first")).Tensors(); len(got) != 3 {
		t.Errorf("with two spellings of a shard, the model has %v", got)
	}
	dir := bIn("last")
	_, err := weights.Open(dir)
	wantError(t, err, adam.ErrCheckpoint, filepath.Join(dir, "last")+": ", `lacks tensor "b"`)
}

func TestTheModelOfAFolder(t *testing.T) {
	one := encoded(t, stored{"w", "F32", nil, []float32{1}})
	two := encoded(t, stored{"w", "F32", nil, []float32{2}})
	const shard, index = "unet-00001-of-00001.safetensors", `{"weight_map": {"w": "unet-00001-of-00001.safetensors"}}`
	for _, c := range []struct {
		files map[string]string
		words string // of the error, if one is due
	}{
		{map[string]string{"adapter_model.safetensors": one, "adapter_config.json": "{}", "._adapter_model.safetensors": "x"}, ""},
		{map[string]string{"Weights.SafeTensors": one}, ""},
		{map[string]string{"model.safetensors": one, "adapter_model.safetensors": two}, ""},
		{map[string]string{indexFile: index, shard: one, "consolidated.safetensors": two}, ""},
		{map[string]string{"unet.safetensors.index.json": index, shard: one}, ""},
		{map[string]string{"unet.safetensors.index.fp16.json": index, shard: one}, ""},
		{map[string]string{"a.safetensors": one, "b.safetensors": two}, ": a.safetensors, b.safetensors"},
		{map[string]string{"a.safetensors": two, "unet.safetensors.index.json": index, shard: one}, ": a.safetensors, unet.safetensors.index.json"},
		{map[string]string{shard: one}, "not their index"},
		{map[string]string{shard: one, "a.safetensors": two}, "not their index"},
		{map[string]string{"pytorch_model.bin": "x"}, "pickle"},
	} {
		w, dir := uniform[float32]("w", 1, 0, 0), folderOf(t, c.files)
		must(t, os.Mkdir(filepath.Join(dir, "folder.safetensors"), 0o777))
		_, err := newOptimizer(t, adam.Options{}, withLR(0.1), w).LoadWeights(dir, adam.WeightOptions{})
		if c.words != "" {
			wantError(t, err, adam.ErrCheckpoint, dir, c.words)
			wantSameRefusal(t, dir, err)
		} else if err != nil || w.Value[0] != 1 {
			t.Errorf("%v loads %v, with the error %v", slices.Sorted(maps.Keys(c.files)), w.Value, err)
		}
	}
}

func TestARenamedTensorWinsOverATiedName(t *testing.T) {
	dir := folderOf(t, map[string]string{
		indexFile: `{"metadata": {"head": "embedding"}, "weight_map": {"embedding": "shard", "new_head": "shard"}}`,
		"shard":   encoded(t, stored{"embedding", "F32", nil, []float32{1}}, stored{"new_head", "F32", nil, []float32{2}}),
	})
	for prefix, want := range map[string]float32{"": 1, "new_": 2} {
		head := uniform[float32]("head", 1, 0, 0)
		rename := func(name string) string { return strings.TrimPrefix(name, prefix) }
		_, err := newOptimizer(t, adam.Options{}, withLR(0.1), head).LoadWeights(dir, adam.WeightOptions{Rename: rename})
		if err != nil || head.Value[0] != want {
			t.Errorf("without the prefix %q, the head is %v (%v), want %v", prefix, head.Value, err, want)
		}
	}
}

func TestReportIsWholeAndTheErrorShort(t *testing.T) {
	dir := folderOf(t, map[string]string{"model.safetensors": encoded(t,
		stored{"w", "F32", nil, []float32{1}}, stored{"y", "F8_E4M3", nil, []byte{1}}, stored{"p000", "F32", nil, []float32{1}})})
	w := uniform[float32]("w", 1, 7, 0)
	o := newOptimizer(t, adam.Options{}, withLR(0.1), w)
	var missing []string
	for i := range 200 {
		missing = append(missing, fmt.Sprintf("p%03d", i))
		must(t, o.Add(withLR(0.1), uniform[float32](fmt.Sprintf("p%03d", 199-i), 1, 7, 0)))
	}
	for _, allow := range []bool{false, true} {
		report, err := o.LoadWeights(dir, adam.WeightOptions{AllowMissing: allow, Rename: func(name string) string { return strings.TrimPrefix(name, "p000") }})
		if allow {
			must(t, err)
		} else {
			wantError(t, err, adam.ErrCheckpoint, `lacks "p000", "p001", "p002" and 197 more`)
		}
		if !slices.Equal(report.Missing, missing) || !slices.Equal(report.Unused, []string{"p000", "y"}) || (w.Value[0] == 1) != allow {
			t.Errorf("with AllowMissing %v, the report is %v and w is %v", allow, report, w.Value)
		}
	}
}

// A floatType makes a parameter "w" of a type, and rounds to that type.
type floatType struct {
	name   string
	narrow bool // it has 16 bits
	param  func([]float64) adam.Parameter
	round  func([]float64) []float64
}

func floatTypeOf[T adam.Element](narrow bool, widen func(T) float64) floatType {
	return floatType{fmt.Sprintf("%T", *new(T)), narrow,
		func(x []float64) adam.Parameter {
			return &adam.Param[T]{Name: "w", Value: convert[T](x), Grad: convert[T](x)}
		},
		func(x []float64) (rounded []float64) {
			for _, f := range convert[T](x) {
				rounded = append(rounded, widen(f))
			}
			return rounded
		}}
}

var (
	asFloat32  = floatTypeOf(false, func(x float32) float64 { return float64(x) })
	floatTypes = []floatType{asFloat32, floatTypeOf(false, func(x float64) float64 { return x }),
		floatTypeOf(true, func(x half.BFloat16) float64 { return float64(x.Float32()) }),
		floatTypeOf(true, func(x half.Float16) float64 { return float64(x.Float32()) })}
)

func betweenFloatTypes(t *testing.T, test func(t *testing.T, from, to floatType, numbers []float64)) {
	n := 32<<10 + 37 // over one piece
	if testing.Short() {
		n = 37
	}
	for _, from := range floatTypes {
		for _, to := range floatTypes {
			t.Run(from.name+" to "+to.name, func(t *testing.T) { test(t, from, to, noise[float64](1, n)) })
		}
	}
}

func wantSameTensors(t *testing.T, got, want tensors) {
	t.Helper()
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		if g, w := got[name], want[name]; !slices.Equal(g, w) {
			t.Fatalf("%s starts with %v, want %v", name, g[:min(4, len(g))], w[:min(4, len(w))])
		}
	}
}

func TestWeightsLoadIntoEveryFloatType(t *testing.T) {
	betweenFloatTypes(t, func(t *testing.T, from, to floatType, numbers []float64) {
		path, inFile := filepath.Join(t.TempDir(), "w"), from.round(numbers)
		must(t, newOptimizer(t, adam.Options{}, withLR(0.1), from.param(numbers)).SaveWeights(path, adam.SaveOptions{}))
		o := newOptimizer(t, adam.Options{}, withLR(0.1), to.param(noise[float64](2, len(numbers))))
		mustLoadWeights(t, o, path)
		want := tensors{"w": to.round(inFile)}
		if to.narrow && from.name != to.name {
			want["w.master"] = asFloat32.round(inFile)
		}
		wantSameTensors(t, stateOf(t, o), want)

		// Moments and the count stay, and a master copy follows the file.
		mustStep(t, o)
		want = stateOf(t, o)
		if want["w"] = to.round(inFile); to.narrow {
			want["w.master"] = asFloat32.round(inFile)
		}
		mustLoadWeights(t, o, path)
		wantSameTensors(t, stateOf(t, o), want)
	})
}

func TestWhatIsNoOverflowLoads(t *testing.T) {
	inf := float32(math.Inf(1))
	dir := folderOf(t, map[string]string{"model.safetensors": encoded(t, stored{"w", "F32", []int64{3}, []float32{65519, -inf, inf - inf}})})
	w := uniform[half.Float16]("w", 3, 0, 0)
	mustLoadWeights(t, newOptimizer(t, adam.Options{}, withLR(0.1), w), dir)
	if w.Value[0].Float32() != 65504 || w.Value[1].Float32() != -inf || !math.IsNaN(float64(w.Value[2].Float32())) {
		t.Errorf("loaded %v", w.Value)
	}
}

func TestIntegersAndBoolsNeedTheirOwnType(t *testing.T) {
	dir := folderOf(t, map[string]string{"model.safetensors": encoded(t,
		stored{"n", "I64", nil, []int64{1<<62 + 1}}, stored{"mask", "BOOL", []int64{2}, []byte{0, 1}}, stored{"bad", "BOOL", nil, []byte{2}})})
	n, mask := &adam.Buffer[int64]{Name: "n", Value: []int64{0}}, &adam.Buffer[bool]{Name: "mask", Value: []bool{true, false}}
	if mustLoadWeights(t, newOptimizer(t, adam.Options{}, nil, n, mask), dir); n.Value[0] != 1<<62+1 || mask.Value[0] || !mask.Value[1] {
		t.Errorf("loaded %v and %v", n.Value, mask.Value)
	}
	for words, p := range map[string]adam.Parameter{
		`"n" is I64`:       &adam.Buffer[int32]{Name: "n", Value: []int32{0}},
		`"mask" is BOOL`:   &adam.Buffer[uint8]{Name: "mask", Value: []uint8{0, 0}},
		`"bad" has a bool`: &adam.Buffer[bool]{Name: "bad", Value: []bool{false}},
	} {
		_, err := newOptimizer(t, adam.Options{}, nil, p).LoadWeights(dir, adam.WeightOptions{})
		wantError(t, err, adam.ErrCheckpoint, words)
	}
}

func TestLoadWeightsVerifiesACheckpoint(t *testing.T) {
	file := readV1(t)
	file[len(file)-1] ^= 1
	_, err := zoo(t).LoadWeights(folderOf(t, map[string]string{"model.safetensors": string(file)}), adam.WeightOptions{})
	wantError(t, err, adam.ErrCheckpoint, "is corrupt")
}

func TestSaveWeights(t *testing.T) {
	o := newOptimizer(t, adam.Options{}, withLR(0), uniform[half.BFloat16]("a", 1, 1, 1), uniform[float32]("b", 1, 2, 1))
	mustStep(t, o)
	path := filepath.Join(t.TempDir(), "w")
	saveAs := func(a, b string) error {
		return o.SaveWeights(path, adam.SaveOptions{Rename: func(name string) string { return map[string]string{"a": a, "b": b}[name] }})
	}
	must(t, saveAs("x", ""))
	wantError(t, saveAs("y", "y"), adam.ErrName, path, `"a" and "b"`)
	wantError(t, saveAs("y", "__metadata__"), adam.ErrName, "__metadata__")
	got, h := readTensors(t, path)
	if wantTensors(t, got, tensors{"x": {1}}); !maps.Equal(h.Meta, map[string]string{"format": "pt"}) {
		t.Errorf("the metadata is %v", h.Meta)
	}
}
