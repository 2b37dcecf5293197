package adam_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/safetensors"
	"github.com/simdop/simdop/simd"
)

var allTargets = simd.All()

func skipUnlessUsable(t testing.TB, target simd.Target) {
	if err := target.Check(); err != nil {
		t.Skip(err)
	}
	if target != simd.Scalar && !kernel.HasAssembly(target) {
		t.Skip("this build has no assembly")
	}
}

// onEachTarget runs test on every target, with a visible skip for those that cannot run here.
func onEachTarget(t *testing.T, test func(*testing.T, simd.Target)) {
	for _, target := range allTargets {
		t.Run(target.String(), func(t *testing.T) {
			skipUnlessUsable(t, target)
			test(t, target)
		})
	}
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func newOptimizer(t testing.TB, opts adam.Options, cfg *adam.Config, params ...adam.Parameter) *adam.Optimizer {
	t.Helper()
	o, err := adam.New(opts)
	must(t, err)
	must(t, o.Add(cfg, params...))
	return o
}

func mustStep(t testing.TB, o *adam.Optimizer) adam.Result {
	result, err := o.Step()
	must(t, err)
	return result
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want one of the kind %q", err, kind)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("error %q lacks %q", err, w)
		}
	}
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Fatalf("%s is %v, want %v within %v", what, got, want, tolerance)
	}
}

// convert rounds numbers to an element type.
func convert[T adam.Element, F adam.Float](x []F) []T {
	out := make([]T, len(x))
	for i, f := range x {
		switch p := any(&out[i]).(type) {
		case *float32:
			*p = float32(f)
		case *float64:
			*p = float64(f)
		case *half.BFloat16:
			*p = half.ToBFloat16(float32(f))
		case *half.Float16:
			*p = half.ToFloat16(float32(f))
		}
	}
	return out
}

// headerOf lays the tensors out in turn, and returns all that precedes their data.
func headerOf(t testing.TB, meta map[string]string, all ...*safetensors.Tensor) (header []byte) {
	var end int64
	for _, tensor := range all {
		end = tensor.PlaceAt(end)
	}
	length, err := safetensors.Measure(meta, all)
	must(t, err)
	must(t, safetensors.Write(length, meta, all, func(piece []byte) error {
		header = append(header, piece...)
		return nil
	}))
	return header
}

// tensors is the content of a safetensors file, as float64.
type tensors map[string][]float64

func readTensors(t testing.TB, path string) (tensors, *safetensors.Header) {
	t.Helper()
	file, err := os.ReadFile(path)
	must(t, err)
	h, err := safetensors.Read(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	all, le := tensors{}, binary.LittleEndian
	for _, tensor := range h.Tensors {
		all[tensor.Name] = []float64{}
		for b := range slices.Chunk(file[h.Start:][tensor.Offsets[0]:tensor.Offsets[1]], tensor.DType.Size()) {
			var x float64
			switch tensor.DType {
			case "I64":
				x = float64(le.Uint64(b))
			case "F64":
				x = math.Float64frombits(le.Uint64(b))
			case "F32":
				x = float64(math.Float32frombits(le.Uint32(b)))
			case "BF16":
				x = float64(half.BFloat16FromBits(le.Uint16(b)).Float32())
			case "F16":
				x = float64(half.Float16FromBits(le.Uint16(b)).Float32())
			}
			all[tensor.Name] = append(all[tensor.Name], x)
		}
	}
	return all, h
}

func save(t testing.TB, o *adam.Optimizer) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "saved.safetensors")
	must(t, o.SaveFile(path, nil))
	return path
}

// stateOf returns all of o's values and state, by their names in a checkpoint.
func stateOf(t testing.TB, o *adam.Optimizer) tensors {
	all, _ := readTensors(t, save(t, o))
	return all
}

// digest stands for every bit of o's values, state and seed, and for no other metadata.
func digest(t testing.TB, o *adam.Optimizer) string {
	var file bytes.Buffer
	must(t, o.Save(&file, nil))
	h, err := safetensors.Read(bytes.NewReader(file.Bytes()), int64(file.Len()))
	must(t, err)
	hash := sha256.New()
	fmt.Fprintln(hash, h.Meta["simdop.seed"])
	for _, tensor := range safetensors.InNameOrder(h.Tensors) {
		fmt.Fprintln(hash, tensor.Name, tensor.DType, tensor.Shape)
		hash.Write(file.Bytes()[h.Start:][tensor.Offsets[0]:tensor.Offsets[1]])
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func mean(x []float64) (sum float64) {
	for _, f := range x {
		sum += f
	}
	return sum / float64(len(x))
}

// uniform returns a parameter of n equal values with n equal gradients.
func uniform[T adam.Element](name string, n int, value, grad float64) *adam.Param[T] {
	return &adam.Param[T]{Name: name, Value: convert[T](slices.Repeat([]float64{value}, n)), Grad: convert[T](slices.Repeat([]float64{grad}, n))}
}

// noise returns numbers of many sizes that are the same on every architecture.
func noise[T adam.Element](seed uint64, n int) []T {
	const period = 4099 // prime, so it never lines up with a vector or a chunk
	r, x := rand.New(rand.NewPCG(seed, 0)), make([]float64, min(n, period))
	for i := range x {
		x[i] = math.Ldexp(float64(r.Int32()-1<<30), -30-r.IntN(4)*r.IntN(8))
	}
	return slices.Repeat(convert[T](x), n/period+1)[:n:n]
}

func withLR(lr float64) *adam.Config {
	cfg := adam.DefaultConfig()
	cfg.LR = lr
	return &cfg
}

// A model is parameters whose gradients are a function of the step.
type model struct {
	params   []adam.Parameter
	backward func(step int)
}

func newModel[T adam.Element](sizes ...int) model {
	var m model
	var params []*adam.Param[T]
	for i, n := range sizes {
		p := &adam.Param[T]{Name: fmt.Sprint("w", i), Value: noise[T](uint64(i), n)}
		params, m.params = append(params, p), append(m.params, p)
	}
	m.backward = func(step int) {
		for i, p := range params {
			if p.Grad = nil; (step+i)%5 != 4 {
				p.Grad = noise[T](uint64(step<<8+i+100), len(p.Value))
			}
		}
	}
	return m
}

func (m model) train(t testing.TB, o *adam.Optimizer, from, to int) {
	for step := from; step < to; step++ {
		m.backward(step)
		mustStep(t, o)
	}
}

// storages lists every way to store a parameter.
var storages = []struct {
	name  string
	model func(sizes ...int) model
	opts  adam.Options
}{
	{"float32", newModel[float32], adam.Options{}},
	{"float64", newModel[float64], adam.Options{}},
	{"float32+bfloat16moments", newModel[float32], adam.Options{Moments: adam.BFloat16}},
	{"bfloat16+master", newModel[half.BFloat16], adam.Options{}},
	{"bfloat16+master+bfloat16moments", newModel[half.BFloat16], adam.Options{Moments: adam.BFloat16}},
	{"bfloat16", newModel[half.BFloat16], adam.Options{NoMaster: true}},
	{"bfloat16+bfloat16moments", newModel[half.BFloat16], adam.Options{NoMaster: true, Moments: adam.BFloat16}},
	{"float16+master", newModel[half.Float16], adam.Options{}},
	{"float16+master+bfloat16moments", newModel[half.Float16], adam.Options{Moments: adam.BFloat16}},
	{"float32+packedmoments", newModel[float32], adam.Options{Moments: adam.Packed}},
	{"bfloat16+packedmoments", newModel[half.BFloat16], adam.Options{NoMaster: true, Moments: adam.Packed}},
	{"float16+master+packedmoments", newModel[half.Float16], adam.Options{Moments: adam.Packed}},
}

// unpackedStorages are those that serve every option.
var unpackedStorages = storages[:9]

var precisions = []adam.Precision{adam.Full, adam.BFloat16, adam.Packed}
