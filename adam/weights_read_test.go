package adam_test

// These test package weights. They are here because they hold it to what LoadWeights does, on the same files.

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/safetensors"
	"github.com/simdop/simdop/adam/weights"
)

func openModel(t testing.TB, path string) *weights.Model {
	t.Helper()
	m, err := weights.Open(path)
	must(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func modelOf(t *testing.T, all ...stored) *weights.Model {
	return openModel(t, folderOf(t, map[string]string{"model.safetensors": encoded(t, all...)}))
}

// read returns a tensor of n floats, as they are in the type T.
func read[T adam.Element](t *testing.T, m *weights.Model, name string, n int) []float64 {
	t.Helper()
	dst, wide := make([]T, n), make([]float64, n)
	must(t, weights.Read(m, name, dst))
	must(t, adam.Convert(wide, dst))
	return wide
}

// readers has read for each of floatTypes.
var readers = map[string]func(*testing.T, *weights.Model, string, int) []float64{
	"float32": read[float32], "float64": read[float64], "half.BFloat16": read[half.BFloat16], "half.Float16": read[half.Float16],
}

func TestTensorsListsEveryShard(t *testing.T) {
	want, h := readTensors(t, models+"llama-float32.safetensors")
	m := openModel(t, models+"llama")
	m.Tensors()[0].Shape[0] = -1 // the caller's own
	list := m.Tensors()
	if len(list) != len(want) {
		t.Fatalf("%d tensors, want %d", len(list), len(want))
	}
	for i, w := range safetensors.InNameOrder(h.Tensors) {
		if got := list[i]; got.Name != w.Name || got.Type != "BF16" || fmt.Sprint(got.Shape) != fmt.Sprint(w.Shape) {
			t.Errorf("tensor %d is %v, want %v", i, got, w)
		}
		wantTensors(t, tensors{w.Name: read[float32](t, m, w.Name, len(want[w.Name]))}, tensors{w.Name: want[w.Name]})
	}
	if shape := modelOf(t, stored{"n", "I64", nil, []int64{1}}).Tensors()[0].Shape; shape == nil || len(shape) > 0 {
		t.Errorf("a scalar has the shape %#v", shape)
	}
}

// severalGoroutines is a length that Read spreads, in any type, and that ends in a short piece.
const severalGoroutines = 2<<20 + 37

func TestReadConvertsAsLoadWeights(t *testing.T) {
	betweenFloatTypes(t, func(t *testing.T, from, to floatType, numbers []float64) {
		o := newOptimizer(t, adam.Options{}, withLR(0.1), from.param(numbers))
		path := filepath.Join(t.TempDir(), "w")
		must(t, o.SaveWeights(path, adam.SaveOptions{}))
		for _, path := range []string{path, save(t, o)} {
			got := readers[to.name](t, openModel(t, path), "w", len(numbers))
			wantSameTensors(t, tensors{"w": got}, tensors{"w": to.round(from.round(numbers))})
		}
	})
}

func TestReadsRunConcurrently(t *testing.T) {
	numbers := noise[half.BFloat16](1, severalGoroutines)
	if testing.Short() {
		numbers = numbers[:severalGoroutines/2]
	}
	m := openModel(t, save(t, newOptimizer(t, adam.Options{}, nil, &adam.Buffer[half.BFloat16]{Name: "w", Value: numbers})))
	same, wide, back := make([]half.BFloat16, len(numbers)), make([]float32, len(numbers)), make([]half.BFloat16, len(numbers))
	var errs [2]error
	var calls sync.WaitGroup
	calls.Go(func() { errs[0] = weights.Read(m, "w", same) })
	calls.Go(func() { errs[1] = weights.Read(m, "w", wide) })
	calls.Wait()
	must(t, adam.Convert(back, wide))
	if errs != [2]error{} || !slices.Equal(same, numbers) || !slices.Equal(back, numbers) {
		t.Errorf("the numbers differ, with the errors %v", errs)
	}
}

func wantRead[T int8 | int16 | int32 | int64 | uint8 | bool](t *testing.T, s stored) {
	t.Helper()
	want := s.data.([]T)
	s.shape = []int64{int64(len(want))}
	got := make([]T, len(want))
	if err := weights.Read(modelOf(t, s), s.name, got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s reads as %v (%v), want %v", s.dtype, got, err, want)
	}
}

func TestReadIntegersAndBools(t *testing.T) {
	wantRead[int8](t, stored{dtype: "I8", data: []int8{-128, 127}})
	wantRead[int16](t, stored{dtype: "I16", data: []int16{-300, 1}})
	wantRead[int32](t, stored{dtype: "I32", data: []int32{}})
	wantRead[int64](t, stored{dtype: "I64", data: []int64{1<<62 + 1}})
	wantRead[uint8](t, stored{dtype: "U8", data: []uint8{255, 0, 2}})
	wantRead[bool](t, stored{dtype: "BOOL", data: []bool{false, true}})
}

// PyTorch wrote each code, and the float32 that it makes of it.
func TestEveryCodeOfAnEightBitFloat(t *testing.T) {
	want, _ := readTensors(t, models+"float8.safetensors")
	m := openModel(t, models+"float8.safetensors")
	for _, name := range []string{"e4m3", "e5m2"} {
		for to, read := range readers {
			for code, got := range read(t, m, name, 256) {
				w := want[name+".float32"][code]
				if math.Float64bits(got) != math.Float64bits(w) && (!math.IsNaN(got) || !math.IsNaN(w)) {
					t.Errorf("the code %#x of %s is %v as a %s, want %v", code, name, got, to, w)
				}
			}
		}
	}
}

func TestReadKnowsBothNamesOfATiedWeight(t *testing.T) {
	file, _ := readTensors(t, models+"tied.safetensors")
	for _, path := range []string{"tied.safetensors", "tied"} {
		got := read[float32](t, openModel(t, models+path), "head.weight", 10)
		wantTensors(t, tensors{"w": got}, tensors{"w": file["embed.weight"]})
	}
}

func TestReadOffersTheNearestNames(t *testing.T) {
	m := openModel(t, models+"llama")
	for wrong, nearest := range map[string]string{
		"q_proj":                                       "model.layers.0.self_attn.q_proj.weight",
		"norm.weight":                                  "model.norm.weight",
		"base_model.model.model.norm.weight":           "model.norm.weight",
		"model.layers.0.mlp.up_prj.weights":            "model.layers.0.mlp.up_proj.weight",
		"Model.Layers.1.Self_Attn.V_Proj.Weight":       "model.layers.0.self_attn.v_proj.weight",
		string(make([]byte, 1<<16)) + "_tokens.weight": "model.embed_tokens.weight",
	} {
		err := weights.Read(m, wrong, []float32{})
		wantError(t, err, adam.ErrName, indexFile, `the nearest names are "`+nearest+`", "`)
	}
	wantError(t, weights.Read(modelOf(t), "w", []float32{}), adam.ErrName, `no tensor "w", nor any other`)
}

func TestARefusedReadChangesNothing(t *testing.T) {
	large := make([]float32, severalGoroutines/4)
	large[len(large)-1] = -65520
	m := modelOf(t, stored{"large", "F32", []int64{int64(len(large))}, large}, stored{"w", "F32", []int64{2, 3}, make([]float32, 6)},
		stored{"bad", "BOOL", []int64{2}, []byte{0, 2}}, stored{"f8", "F8_E4M3", nil, []byte{1}}, stored{"scale", "F8_E8M0", nil, []byte{1}})
	halves := slices.Repeat([]half.Float16{half.ToFloat16(7)}, len(large))
	bools, bytes := []bool{true, true}, []uint8{7}
	wantError(t, weights.Read(m, "large", halves), adam.ErrCheckpoint, "model.safetensors: ", `"large" has -65520, which overflows float16`)
	wantError(t, weights.Read(m, "w", halves[:5]), adam.ErrLength, `"w" has 6 elements, in the shape [2 3], and dst has 5`)
	wantError(t, weights.Read(m, "w", halves[:7]), adam.ErrLength, "dst has 7")
	wantError(t, weights.Read(m, "w", make([]int32, 6)), adam.ErrCheckpoint, `"w" is F32, which does not load into int32`)
	wantError(t, weights.Read(m, "scale", halves[:1]), adam.ErrCheckpoint, "is F8_E8M0")
	wantError(t, weights.Read(m, "f8", bytes), adam.ErrCheckpoint, "is F8_E4M3")
	wantError(t, weights.Read(m, "bad", bools), adam.ErrCheckpoint, "neither 0 nor 1")
	must(t, m.Close())
	wantError(t, weights.Read(m, "w", halves[:6]), fs.ErrClosed)
	if slices.ContainsFunc(halves, func(x half.Float16) bool { return x.Float32() != 7 }) || !bools[0] || bytes[0] != 7 {
		t.Error("dst has changed")
	}
}

func TestReadSeesDamage(t *testing.T) {
	path := save(t, newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32]("b", 2, 1, 1), uniform[float32]("a", 2, 1, 1)))
	file, err := os.ReadFile(path)
	must(t, err)
	file[len(file)-1] ^= 1
	must(t, os.WriteFile(path, file, 0o666))
	m, dst := openModel(t, path), []float32{7, 7}
	if wantError(t, weights.Read(m, "a", dst), adam.ErrCheckpoint, path, `"a" is corrupt`); dst[0] != 7 {
		t.Error("dst has changed")
	}
	must(t, weights.Read(m, "b", dst))
	must(t, os.Truncate(path, int64(len(file)-1)))
	wantError(t, weights.Read(m, "a", dst), adam.ErrCheckpoint, "changed while it was being read")

	file[slices.Index(file, 'b')]++ // in the name
	must(t, os.WriteFile(path, file, 0o666))
	_, err = weights.Open(path)
	wantError(t, err, adam.ErrCheckpoint, "the header is corrupt: its checksum")
}
