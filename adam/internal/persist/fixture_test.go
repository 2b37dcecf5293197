package persist

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
	"github.com/simdop/simdop/simd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

func newFiles() Files {
	return Files{Store: store.New(simd.Auto, false), Ranks: shard.Alone(team.Threads{Count: 1})}
}

func numbersOf(x []float64) store.Numbers {
	return store.Numbers{Data: store.Address(x), Format: format.Float64}
}

// add adds a parameter with the given values, and no state. One of 16 bits is to have a master copy.
func add(t *testing.T, to Files, name string, r *rule.Rule, f format.Format, values ...float64) *store.Slot {
	t.Helper()
	value := &store.Slice{Data: store.Address(make([]uint64, len(values))), Len: len(values)}
	p := &store.Param{Name: name, Value: value, Grad: new(store.Slice), ValueFormat: f, GradFormat: f}
	layout := kernel.Layout{Value: f, Grad: f, Master: f.Size() == 2}
	layout.Moments = layout.Compute()
	s := new(store.Slot)
	must(t, to.Store.Add(s, p, kernel.Plan{Rule: r, Layout: layout}, &rule.Hyper{Rule: r}))
	must(t, to.Store.Bind(s, false))
	to.Store.Keep([]*store.Slot{s})
	s.Write(rule.Value, 0, s.Len, numbersOf(values))
	return s
}

// arrayOf returns one of a slot's arrays, or nil if it has none.
func arrayOf(s *store.Slot, r rule.Role) (array []float64) {
	if s.Arrays[r] != nil {
		for i := range s.Len {
			array = append(array, s.Kernel.Format(r).Load(s.Arrays[r], i))
		}
	}
	return array
}

func wantArray(t *testing.T, s *store.Slot, r rule.Role, want ...float64) {
	t.Helper()
	if got := arrayOf(s, r); !slices.Equal(got, want) {
		t.Errorf("%q has %v in role %d, want %v", s.Name, got, r, want)
	}
}

// A tensor is one of a file.
type tensor struct {
	format  format.Format
	shape   []int64
	numbers []float64
}

type tensors map[string]tensor

func floats(numbers ...float64) tensor {
	return tensor{format.Float32, []int64{int64(len(numbers))}, numbers}
}

// foreignFile returns a file with no stamp, as another library would write it.
func foreignFile(t *testing.T, meta map[string]string, all tensors) []byte {
	t.Helper()
	var s checkpoint.Snapshot
	for name, x := range all {
		source := func(first, n int, room *checkpoint.Scratch) []byte {
			data := store.Address(room[:])
			for i := range n {
				x.format.Store(data, i, x.numbers[first+i])
			}
			return x.format.Bytes(data, 0, n)
		}
		must(t, s.Add(name, checkpoint.DType(x.format.DType()), x.shape, source))
	}
	var file bytes.Buffer
	must(t, s.Seal(meta, nil))
	must(t, s.Write(&file))
	return file.Bytes()
}

func onDisk(t *testing.T, file []byte) (path string) {
	path = filepath.Join(t.TempDir(), "model.safetensors")
	must(t, os.WriteFile(path, file, 0o666))
	return path
}

func saved(t *testing.T, f Files) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, f.Save(&file, nil, 0))
	return file.Bytes()
}

func load(f Files, file []byte) error {
	_, err := f.Load(bytes.NewReader(file), int64(len(file)), false, new(uint64))
	return err
}

// untrained returns a bfloat16 parameter "w" under Adam, and a float32 one "b" under Lion.
func untrained(t *testing.T) Files {
	f := newFiles()
	add(t, f, "w", rule.Adam, format.BFloat16, 0, 0)
	add(t, f, "b", rule.Lion, format.Float32, 0)
	return f
}

// trained is untrained with other values, and with state.
func trained(t *testing.T) Files {
	f := untrained(t)
	f.Store.Prepare(f.Store.Slots())
	w, b := f.Store.Named("w"), f.Store.Named("b")
	w.Steps = 3
	w.Write(rule.Value, 0, 2, numbersOf([]float64{1, 2}))
	w.Write(kernel.Master, 0, 2, numbersOf([]float64{1 + 0x1p-10, 2}))
	w.Write(rule.FirstMoment, 0, 2, numbersOf([]float64{3, 4}))
	w.Write(rule.SecondMoment, 0, 2, numbersOf([]float64{5, 6}))
	b.Steps = 9
	b.Write(rule.Value, 0, 1, numbersOf([]float64{7}))
	b.Write(rule.FirstMoment, 0, 1, numbersOf([]float64{8}))
	return f
}
