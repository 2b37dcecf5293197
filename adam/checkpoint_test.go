package adam_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/safetensors"
	"github.com/simdop/simdop/simd"
)

func amsgrad() *adam.Config {
	cfg := adam.DefaultAdamWConfig()
	cfg.AMSGrad = true
	return &cfg
}

func TestResumingGivesTheBitsOfAnUnbrokenRun(t *testing.T) {
	for _, s := range storages {
		t.Run(s.name, func(t *testing.T) {
			begin := func(target simd.Target, threads int, seed uint64) (model, *adam.Optimizer) {
				m, opts := s.model(301, 0, 5), s.opts
				opts.Target, opts.Threads, opts.Seed, opts.MaxNorm = target, threads, seed, 3
				cfg := amsgrad()
				cfg.AMSGrad = opts.Moments != adam.Packed
				return m, newOptimizer(t, opts, cfg, m.params...)
			}
			m, unbroken := begin(simd.Auto, 2, 11)
			m.train(t, unbroken, 0, 100)
			path, meta := filepath.Join(t.TempDir(), "run"), map[string]string{"step": "100", "": "<é\x00>"}
			must(t, unbroken.SaveFile(path, meta))
			m.train(t, unbroken, 100, 200)

			m, resumed := begin(simd.Scalar, 1, 99)
			got, err := resumed.LoadFile(path)
			must(t, err)
			m.train(t, resumed, 100, 200)
			if digest(t, resumed) != digest(t, unbroken) || !maps.Equal(got, meta) {
				t.Errorf("the resumed run differs; its meta is %q", got)
			}
		})
	}
}

func TestLoadForgetsWhatCameAfter(t *testing.T) {
	m := newModel[half.BFloat16](40, 3)
	o := newOptimizer(t, adam.Options{}, amsgrad(), m.params...)
	unstepped := save(t, o)
	m.train(t, o, 0, 3)
	want := digest(t, o)
	_, err := o.LoadFile(unstepped)
	must(t, err)
	if m.train(t, o, 0, 3); digest(t, o) != want {
		t.Error("state from before the load is left")
	}
}

func TestCheckpointAfterAMSGradChanges(t *testing.T) {
	m, cfg := newModel[float32](40), withLR(0.1)
	o := newOptimizer(t, adam.Options{}, cfg, m.params...)
	for step := range 3 {
		m.train(t, o, step, step+1)
		cfg.AMSGrad = !cfg.AMSGrad
		_, err := o.LoadFile(save(t, o))
		must(t, err)
	}
}

// zoo has a parameter of every type, a scalar, an empty one and one that never steps.
func zoo(t testing.TB) *adam.Optimizer {
	matrix, scalar := uniform[float32]("matrix", 6, 1, 1), uniform[float64]("scalar", 1, 2, -1)
	matrix.Shape, scalar.Shape = []int{2, 3}, []int{}
	o := newOptimizer(t, adam.Options{Seed: 5}, amsgrad(), matrix)
	must(t, o.Add(withLR(0.1), scalar, uniform[half.BFloat16]("bf", 3, 3, 1), uniform[half.Float16]("", 2, 4, 1),
		uniform[float32]("empty", 0, 0, 0), &adam.Param[float32]{Name: "frozen", Value: []float32{9}}))
	return o
}

// zoo2 adds what version 1 cannot hold.
func zoo2(t testing.TB) *adam.Optimizer {
	o := zoo(t)
	must(t, o.AddGroup(new(adam.DefaultLion()), uniform[half.BFloat16]("lion", 2, 1, 1)))
	must(t, o.AddGroup(new(adam.DefaultAdagrad()), uniform[float32]("adagrad", 2, 1, 3)))
	warm := &adam.Param[float32]{Name: "warm", Value: []float32{1}}
	must(t, o.Add(withLR(0.1), warm, &adam.Buffer[int64]{Name: "batches", Shape: []int{}, Value: []int64{7}}))
	must(t, adam.SetState(o, warm, adam.State[float32]{V: []float32{4}}))
	return o
}

// v2.safetensors is zoo2 after a step, with 8 batches and a warm V of 5, as format version 2 was released.
// It is never rewritten.
func TestVersion2Loads(t *testing.T) {
	o := zoo2(t)
	_, err := o.LoadFile("testdata/v2.safetensors")
	must(t, err)
	want, h := readTensors(t, "testdata/v2.safetensors")
	if got := stateOf(t, o); !maps.EqualFunc(got, want, slices.Equal) || got["adagrad.sum"][1] != 9 || got["batches"][0] != 8 || got["warm.exp_avg_sq"][0] != 5 || h.Meta["simdop.version"] != "2" {
		t.Errorf("loaded %v, want %v", got, want)
	}
}

// packed.safetensors has packed moments after three steps, as commit 509a0f8 wrote them. It is never rewritten.
func TestReleasedPackedMomentsLoadExactly(t *testing.T) {
	wantM := []float32{0, 0x1.3fcp-02, -0x1.ff8p-03, 0x1.3f8p-04, -0x1.3fcp-12, 0x1.3f8p-32, 0x1.7f8p-38, -0x1.3f8p+20}
	wantV := []float32{0, 0x1.8p-09, 0x1.8p-09, 0x1.4p-12, 0x1.cp-29, 0x1.fffep-69, 0x1.bp-80, 0x1p+36}
	for _, moments := range []adam.Precision{adam.Packed, adam.Full} {
		w := uniform[float32]("w", len(wantM), 0, 0)
		o := newOptimizer(t, adam.Options{Moments: moments}, withLR(0.1), w)
		_, err := o.LoadFile("testdata/packed.safetensors")
		must(t, err)
		got, err := adam.StateOf[float32](o, w)
		must(t, err)
		if got.Step != 3 || !slices.Equal(got.M, wantM) || !slices.Equal(got.V, wantV) {
			t.Errorf("as %v moments, it loads to %x and %x at step %d", moments, got.M, got.V, got.Step)
		}
	}
}

// v1.safetensors is zoo after two steps, as format version 1 was released. It is never rewritten.
func TestVersion1Loads(t *testing.T) {
	o := zoo(t)
	meta, err := o.LoadFile("testdata/v1.safetensors")
	must(t, err)
	want, _ := readTensors(t, "testdata/v1.safetensors")
	got := stateOf(t, o)
	if !maps.EqualFunc(got, want, slices.Equal) || !maps.Equal(meta, map[string]string{"epoch": "2"}) {
		t.Errorf("loaded %v and %v, want %v", meta, got, want)
	}
	wantNear(t, "bf.master", got["bf.master"][2], 2.8, 1e-6)

	path := filepath.Join(t.TempDir(), "again")
	must(t, o.SaveFile(path, meta))
	again, againMeta := contentOf(t, path)
	first, firstMeta := contentOf(t, "testdata/v1.safetensors")
	wantStrings(t, again, first)
	if againMeta["simdop.version"] != "2" || againMeta["simdop.seed"] != firstMeta["simdop.seed"] || againMeta["epoch"] != "2" {
		t.Errorf("saved again, it has the metadata %v", againMeta)
	}
}

func readV1(t testing.TB) []byte {
	file, err := os.ReadFile("testdata/v1.safetensors")
	must(t, err)
	return file
}

func dataStart(file []byte) int { return 8 + int(binary.LittleEndian.Uint64(file)) }

func loadBytes(o *adam.Optimizer, file []byte) error {
	_, err := o.Load(bytes.NewReader(file), int64(len(file)), adam.LoadOptions{})
	return err
}

func TestEveryTruncationAndFlippedBitIsRefused(t *testing.T) {
	o, file := zoo(t), readV1(t)
	before := digest(t, o)
	for i := range file {
		if testing.Short() && i%13 != 0 {
			continue
		}
		if err := loadBytes(o, file[:i]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("the first %d bytes give the error %v", i, err)
		}
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		if loadBytes(o, flipped) == nil {
			t.Fatalf("a flipped bit in byte %d (%q) goes unnoticed", i, file[i])
		}
	}
	if digest(t, o) != before {
		t.Error("a refused file changed something")
	}
}

func TestLoadNamesTheCause(t *testing.T) {
	file := readV1(t)
	replace := func(old, new string) []byte { return bytes.Replace(file, []byte(old), []byte(new), 1) }
	claim := func(n uint64) []byte { return append(binary.LittleEndian.AppendUint64(nil, n), file[8:]...) }
	for message, content := range map[string][]byte{
		"it has 0 bytes":                 nil,
		"the limit is 100000000":         claim(1 << 62),
		"header claims 99999999 bytes":   claim(99_999_999),
		"1 bytes follow the last tensor": append(slices.Clone(file), 0),
		`tensor "3" is corrupt`:          append(slices.Clone(file[:len(file)-1]), 0),
		"the header is corrupt":          replace(`"epoch":"2"`, `"epoch":"3"`),
		`format version is "3"`:          replace(`version":"1"`, `version":"3"`),
		`the key "empty" twice`:          replace(`"empty.exp_avg"`, `"empty"        `),
		`the key "a" twice`:              fileOf(`{"__metadata__":{"simdop.version":"2","simdop.seed":"0","simdop.rules":"{\"a\":\"lion\",\"a\":\"lion\"}"}}`, 0),
		`"bf.master" is missing`:         replace(`"bf.master"`, `"bf.mister"`),
	} {
		path := filepath.Join(t.TempDir(), "bad")
		must(t, os.WriteFile(path, content, 0o666))
		_, err := zoo(t).LoadFile(path)
		wantError(t, err, adam.ErrCheckpoint, path, message)
	}
	_, err := zoo(t).LoadFile("testdata/absent")
	wantError(t, err, fs.ErrNotExist, "absent")
}

func TestLoadRefusesAnotherModel(t *testing.T) {
	w := func(name string, n int, shape ...int) adam.Parameter {
		p := uniform[half.BFloat16](name, n, 1, 1)
		p.Shape = shape
		return p
	}
	saved := newOptimizer(t, adam.Options{}, withLR(0.1), w("w", 6, 2, 3))
	mustStep(t, saved)
	path := save(t, saved)
	plain := func(params ...adam.Parameter) *adam.Optimizer {
		return newOptimizer(t, adam.Options{}, withLR(0.1), params...)
	}
	for message, o := range map[string]*adam.Optimizer{
		`"b" is missing`:         plain(w("w", 6), w("b", 1)),
		"is extra: no parameter": plain(),
		`"w" has the shape [2 3], and the parameter has [7]`:   plain(w("w", 7)),
		`"w" has the shape [2 3], and the parameter has [3 2]`: plain(w("w", 6, 3, 2)),
		`"w" is BF16, and the parameter needs F32`:             plain(uniform[float32]("w", 6, 1, 1)),
		`"w.max_exp_avg_sq" is missing; set AMSGrad`:           newOptimizer(t, adam.Options{}, amsgrad(), w("w", 6)),
		`"w.master" is extra; set NoMaster`:                    newOptimizer(t, adam.Options{NoMaster: true}, withLR(0.1), w("w", 6)),
		`"w.exp_avg" is F32, and the optimizer's moments`:      newOptimizer(t, adam.Options{Moments: adam.BFloat16}, withLR(0.1), w("w", 6)),
	} {
		before := digest(t, o)
		_, err := o.LoadFile(path)
		if wantError(t, err, adam.ErrCheckpoint, message); digest(t, o) != before {
			t.Errorf("%s: the refused file changed something", message)
		}
	}
}

// bfloat16Run returns a file as PyTorch writes it for a bfloat16 model, with every element 0.5.
func bfloat16Run(t *testing.T, n int, step float32) []byte {
	all := []*safetensors.Tensor{safetensors.NewTensor("w.step", "F32", nil)}
	for _, name := range []string{"w", "w.exp_avg", "w.exp_avg_sq"} {
		all = append(all, safetensors.NewTensor(name, "BF16", []int64{int64(n)}))
	}
	file, err := binary.Append(headerOf(t, nil, all...), binary.LittleEndian, step)
	must(t, err)
	return append(file, bytes.Repeat([]byte{0x00, 0x3f}, 3*n)...)
}

func TestPyTorchsBFloat16StateIsWidened(t *testing.T) {
	const n = 200_000
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[half.BFloat16]("w", n, 0, 0))
	must(t, loadBytes(o, bfloat16Run(t, n, 7)))
	state := stateOf(t, o)
	for name, want := range map[string]float64{"w": 0.5, "w.master": 0.5, "w.exp_avg": 0.5, "w.exp_avg_sq": 0.5, "w.step": 7} {
		wantNear(t, name, mean(state[name]), want, 0)
	}
	for _, step := range []float32{-1, 2.5, 1e30} {
		if err := loadBytes(o, bfloat16Run(t, n, step)); err == nil || !strings.Contains(err.Error(), "whole number") {
			t.Errorf("a count of %v gives the error %v", step, err)
		}
	}
}

// foreignFile returns a file with no metadata: the bytes of a step count, and
// then "w" and its moments, each of two elements that are 0.5.
func foreignFile(t *testing.T, countShape []int64, count []byte, names ...string) []byte {
	all := []*safetensors.Tensor{safetensors.NewTensor("w.step", "I32", countShape), safetensors.NewTensor("w", "BF16", []int64{2})}
	for _, name := range names {
		all = append(all, safetensors.NewTensor(name, "F32", []int64{2}))
	}
	return slices.Concat(headerOf(t, nil, all...), count, []byte{0, 0x3f, 0, 0x3f}, bytes.Repeat([]byte{0, 0, 0, 0x3f}, 2*len(names)))
}

func TestLoadOfAForeignFile(t *testing.T) {
	load := func(shape []int64, count []byte, names ...string) (*adam.Optimizer, error) {
		w := uniform[half.BFloat16]("w", 2, 0, 0)
		w.Shape = []int{1, 2}
		o := newOptimizer(t, adam.Options{Seed: 42, Moments: adam.BFloat16}, withLR(0.1), w)
		return o, loadBytes(o, foreignFile(t, shape, count, names...))
	}
	moments := []string{"w.exp_avg", "w.exp_avg_sq"}
	halves := []float64{0.5, 0.5}
	for count, want := range map[byte]tensors{
		0: {"w": halves},
		7: {"w": halves, "w.exp_avg": halves, "w.exp_avg_sq": halves, "w.master": halves, "w.step": {7}},
	} {
		o, err := load(nil, []byte{count, 0, 0, 0}, moments...)
		must(t, err)
		got, h := readTensors(t, save(t, o))
		if seed := h.Meta["simdop.seed"]; !maps.EqualFunc(got, want, slices.Equal) || seed != "42" {
			t.Errorf("loaded %v with the seed %s, want %v with 42", got, seed, want)
		}
	}
	if _, err := load([]int64{2}, make([]byte, 8), moments...); err == nil || !strings.Contains(err.Error(), "one number") {
		t.Errorf("two counts give the error %v", err)
	}
	if _, err := load(nil, []byte{7, 0, 0, 0}); err == nil || !strings.Contains(err.Error(), `"w.exp_avg" is missing`) {
		t.Errorf("a count with no moments gives the error %v", err)
	}
}

func TestLoadRefusesTooFewChecksums(t *testing.T) {
	file := readV1(t)
	h, err := safetensors.Read(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	h.Meta["simdop.data_crc32c"] = h.Meta["simdop.data_crc32c"][:8]
	h.Meta["simdop.header_crc32c"] = checkpoint.HeaderSum(safetensors.InNameOrder(h.Tensors), h.Meta)
	if err := loadBytes(zoo(t), append(headerOf(t, h.Meta, h.Tensors...), file[h.Start:]...)); err == nil || !strings.Contains(err.Error(), "header is corrupt") {
		t.Errorf("got the error %v", err)
	}
}

func TestSaveAndLoadSeeReboundSlices(t *testing.T) {
	w := uniform[float32]("w", 1, 1, 1)
	o := newOptimizer(t, adam.Options{}, withLR(0.1), w)
	w.Value = []float32{2}
	path := save(t, o)
	w.Value = []float32{3}
	_, err := o.LoadFile(path)
	if must(t, err); w.Value[0] != 2 {
		t.Errorf("the value is %v, want 2", w.Value[0])
	}
}

// A failingDisk fails once it has delivered so many bytes.
type failingDisk struct {
	*bytes.Reader
	left int
}

var errDisk = errors.New("the disk has failed")

func (d *failingDisk) ReadAt(b []byte, offset int64) (int, error) {
	if d.left -= len(b); d.left < 0 {
		return 0, errDisk
	}
	return d.Reader.ReadAt(b, offset)
}

func TestOnlyALoadMayFollowAHalfLoad(t *testing.T) {
	o, file := zoo(t), readV1(t)
	_, err := o.Load(&failingDisk{bytes.NewReader(file), len(file) - 1}, int64(len(file)), adam.LoadOptions{})
	wantError(t, err, errDisk)
	mustStep(t, o) // the first pass failed

	firstPass := 8 + len(file) + dataStart(file) // the header's length, the whole file, and the header again
	_, err = o.Load(&failingDisk{bytes.NewReader(file), firstPass}, int64(len(file)), adam.LoadOptions{})
	wantError(t, err, errDisk)
	_, err = o.Step()
	wantError(t, err, adam.ErrCheckpoint, errDisk.Error())
	wantError(t, o.SaveFile(filepath.Join(t.TempDir(), "half"), nil), adam.ErrCheckpoint)
	must(t, loadBytes(o, file))
	mustStep(t, o)
}

func TestSaveRefuses(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "run")
	wantError(t, zoo(t).SaveFile(path, map[string]string{"simdop.seed": "1"}), adam.ErrName, "simdop.seed")
	wantError(t, zoo(t).SaveFile(path, map[string]string{"rng": "\xff"}), adam.ErrConfig, "rng", "UTF-8")
	wantError(t, zoo(t).SaveFile(filepath.Join(path, "below"), nil), fs.ErrNotExist, path)
	if err := zoo(t).SaveFile(dir, nil); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("saving over a directory gives the error %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	file := readV1(f)
	f.Add(file)
	f.Add(bytes.ReplaceAll(file, []byte("simdop."), []byte("other..")))
	f.Fuzz(func(t *testing.T, file []byte) {
		o := zoo(t)
		_ = loadBytes(o, file)
		mustStep(t, o) // whether it loaded or not
	})
}
