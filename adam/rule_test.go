package adam_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/simd"
)

// rules has each rule with every hyperparameter in use. What its state has in a
// checkpoint and the digest of its results, which are right by the golden tests, stand beside it.
var rules = []struct {
	name     string
	make     func() adam.Rule
	suffixes string
	digest   string
}{
	{"adam", func() adam.Rule { return new(adam.DefaultAdamWConfig()) }, ".exp_avg .exp_avg_sq .step", "ef1f8f76a66a0435"},
	{"lion", func() adam.Rule { return &adam.Lion{LR: 0.01, Beta1: 0.8, Beta2: 0.95, WeightDecay: 0.1} }, ".exp_avg .step", "8d467ac3b1b960a2"},
	{"adagrad", func() adam.Rule { return &adam.Adagrad{LR: 0.01, Eps: 1e-8, WeightDecay: 0.1} }, ".step .sum", "ec44b4f1f23baa44"},
	{"sgd", func() adam.Rule {
		return &adam.SGD{LR: 0.01, Momentum: 0.9, WeightDecay: 0.1, Nesterov: true, Maximize: true}
	}, ".momentum_buffer .step", "1aa55fa0ec44cfc5"},
}

func withRule(t testing.TB, opts adam.Options, rule adam.Rule, params ...adam.Parameter) *adam.Optimizer {
	t.Helper()
	o, err := adam.New(opts)
	must(t, err)
	must(t, o.AddGroup(rule, params...))
	return o
}

// weightsAfter returns a weight of 1 after each gradient in turn.
func weightsAfter(t *testing.T, target simd.Target, rule adam.Rule, grads ...float64) (weights []float64) {
	p := uniform[float32]("w", 35, 1, 0)
	o := withRule(t, adam.Options{Target: target}, rule, p)
	for _, g := range grads {
		p.Grad = uniform[float32]("", 35, 0, g).Grad
		mustStep(t, o)
		if fmt.Sprint(p.Value[0]) != fmt.Sprint(p.Value[34]) {
			t.Errorf("a vector gives %v, and the tail %v", p.Value[0], p.Value[34])
		}
		weights = append(weights, float64(p.Value[0]))
	}
	return weights
}

func TestLionsSmallCases(t *testing.T) {
	lion := adam.DefaultLion()
	if lion != (adam.Lion{LR: 1e-4, Beta1: 0.9, Beta2: 0.99}) {
		t.Errorf("the defaults are %+v", lion)
	}
	lion.LR = 0.1
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for want, grads := range map[string][]float64{
			"[0.9 0.8]": {1, -0.05}, "[0.9 1]": {1, -0.1}, "[1 1.1]": {0, math.Inf(-1)}, "[NaN]": {math.NaN()},
			"[0.9 0.8 0.7]": {1e-27, 0, 0}, "[1]": {1e-30}, // above and below the first moment's floor
		} {
			if got := fmt.Sprintf("%.6g", weightsAfter(t, target, &lion, grads...)); got != want {
				t.Errorf("the gradients %v give %s, want %s", grads, got, want)
			}
		}
		short := adam.Lion{LR: 0.001, Beta1: 0.9, Beta2: 0.5}
		if w := weightsAfter(t, target, &short, append([]float64{1}, make([]float64, 120)...)...); w[90] == w[91] || w[110] != w[120] {
			t.Errorf("a weight must stop when its moment reaches 2^-100, and goes %v", w[85:])
		}
	})
}

func TestAdagradsSmallCases(t *testing.T) {
	adagrad := adam.DefaultAdagrad()
	if adagrad != (adam.Adagrad{LR: 1e-2, Eps: 1e-10}) {
		t.Errorf("the defaults are %+v", adagrad)
	}
	adagrad.LR, adagrad.Eps = 0.1, 1e-16
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for want, grads := range map[string][]float64{
			"[0.9 0.810557]": {1, 2}, "[1 1.1]": {0, -3}, "[NaN]": {math.NaN()},
			"[0.99901]": {1e-18}, "[0.9999]": {1e-19}, // above and below the smallest gradient with a normal square
		} {
			if got := fmt.Sprintf("%.6g", weightsAfter(t, target, &adagrad, grads...)); got != want {
				t.Errorf("the gradients %v give %s, want %s", grads, got, want)
			}
		}
		decaying := adam.Adagrad{LR: 1, Eps: 1e-10, LRDecay: 0.1}
		if got := fmt.Sprintf("%.4f", weightsAfter(t, target, &decaying, 1, 1, 1)); got != "[0.0000 -0.6428 -1.1239]" {
			t.Errorf("with LRDecay, three gradients of 1 give %s", got)
		}
		maximizing := adagrad
		maximizing.Maximize = true
		if got := fmt.Sprintf("%.6g", weightsAfter(t, target, &maximizing, -1, -2)); got != "[0.9 0.810557]" {
			t.Errorf("with Maximize, the gradients -1 and -2 give %s", got)
		}
	})
}

// Each storage trains with clipping and a loss scale, is saved half way, and goes on in a new optimizer.
func TestEachRuleHasTheSameBitsEverywhereAndResumes(t *testing.T) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, r := range rules {
			var all string
			for i, s := range storages {
				s.opts.Target, s.opts.MaxNorm, s.opts.ZeroGrad = target, 0.01, true
				m, resumed := s.model(333, 0, 7), s.model(333, 0, 7)
				o, second := withRule(t, s.opts, r.make(), m.params...), withRule(t, s.opts, r.make(), resumed.params...)
				m.train(t, o, 0, 3)
				_, err := second.LoadFile(save(t, o))
				must(t, err)
				m.backward(3)
				resumed.backward(3)
				for _, o := range []*adam.Optimizer{o, second} {
					_, err := o.StepScaled(1000)
					must(t, err)
				}
				if i < len(unpackedStorages) {
					all += digest(t, o)
				}
				if digest(t, second) != digest(t, o) {
					t.Errorf("%s, %s: the resumed run differs", r.name, s.name)
				}
				if n := testing.AllocsPerRun(3, func() { mustStep(t, o) }); n > 0 {
					t.Errorf("%s, %s: %v allocations in a step", r.name, s.name, n)
				}
			}
			if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(all))); got != r.digest {
				t.Errorf("%s: the digest is %s, want %s", r.name, got, r.digest)
			}
		}
	})
}

func TestRulesMixInOneOptimizer(t *testing.T) {
	mixed, want := newOptimizer(t, adam.Options{}, withLR(0)), tensors{}
	for _, r := range rules {
		must(t, mixed.AddGroup(r.make(), uniform[float32](r.name, 20, 1, 0.5)))
		alone := withRule(t, adam.Options{}, r.make(), uniform[float32](r.name, 20, 1, 0.5))
		mustStep(t, alone)
		state, h := readTensors(t, save(t, alone))
		maps.Copy(want, state)
		stamp := fmt.Sprintf(`2{%q:%[1]q}`, r.name)
		if r.name == "adam" {
			stamp = "2{}"
		}
		names := strings.ReplaceAll(strings.Join(slices.Sorted(maps.Keys(state))[1:], " "), r.name, "")
		if got := h.Meta["simdop.version"] + h.Meta["simdop.rules"]; got != stamp || names != r.suffixes {
			t.Errorf("%s: the file is of version %s, with %s", r.name, got, names)
		}
	}
	if mustStep(t, mixed); !maps.EqualFunc(stateOf(t, mixed), want, slices.Equal) {
		t.Errorf("together they give %v, and alone %v", stateOf(t, mixed), want)
	}
}

func TestBadHyperparametersAreNamed(t *testing.T) {
	for _, r := range rules {
		o := withRule(t, adam.Options{}, r.make())
		wantError(t, o.AddGroup(reflect.Zero(reflect.TypeOf(r.make())).Interface().(adam.Rule)), adam.ErrConfig, "nil")
		wantError(t, o.AddGroup(nil), adam.ErrConfig, "nil")
		for field := range reflect.TypeOf(r.make()).Elem().Fields() {
			for _, bad := range []float64{-1, math.NaN(), math.Inf(1)} {
				if field.Type.Kind() != reflect.Float64 {
					continue
				}
				rule := r.make()
				o := withRule(t, adam.Options{}, rule, uniform[float32]("w", 1, 1, 1))
				reflect.ValueOf(rule).Elem().FieldByName(field.Name).SetFloat(bad)
				_, err := o.Step()
				wantError(t, err, adam.ErrConfig, `"w"`, field.Name)
				wantError(t, o.AddGroup(rule), adam.ErrConfig, field.Name)
			}
		}
	}
}

func TestCheckpointOfAnotherRuleIsRefused(t *testing.T) {
	for _, saved := range rules {
		o := withRule(t, adam.Options{}, saved.make(), uniform[float32]("w", 3, 1, 1))
		mustStep(t, o)
		ours, err := os.ReadFile(save(t, o))
		must(t, err)
		foreign := bytes.ReplaceAll(ours, []byte("simdop."), []byte("theirs."))
		for _, loading := range rules {
			for _, file := range [][]byte{ours, foreign} {
				o := withRule(t, adam.Options{}, loading.make(), uniform[float32]("w", 3, 2, 1))
				mustStep(t, o)
				before := digest(t, o)
				err := loadBytes(o, file)
				if same := saved.name == loading.name; same != (err == nil) || same == (digest(t, o) == before) {
					t.Errorf("%s's file under %s: %v", saved.name, loading.name, err)
				} else if !same && (!strings.Contains(err.Error(), saved.name) || !strings.Contains(err.Error(), loading.name)) {
					t.Errorf("the error does not name both rules: %v", err)
				}
			}
		}
	}
}

func TestARuleReservesOnlyItsOwnSuffixes(t *testing.T) {
	for _, r := range rules {
		for _, suffix := range []string{".exp_avg", ".exp_avg_sq", ".sum", ".momentum_buffer", ".step"} {
			for _, names := range [][2]string{{"w", "w" + suffix}, {"w" + suffix, "w"}} {
				o := withRule(t, adam.Options{}, r.make(), uniform[float32](names[0], 1, 1, 1))
				err := o.AddGroup(r.make(), uniform[float32](names[1], 2, 1, 1))
				if slices.Contains(strings.Fields(r.suffixes), suffix) {
					wantError(t, err, adam.ErrName)
					continue
				}
				must(t, err)
				mustStep(t, o)
				_, err = o.LoadFile(save(t, o))
				must(t, err)
			}
		}
	}
}

// schedule embeds a rule, and cannot be a map's key.
type schedule struct {
	*adam.Lion
	rates []float64
}

func TestEmbeddedRuleIsReadAtEachStep(t *testing.T) {
	s, p := schedule{new(adam.DefaultLion()), []float64{0.5, 0.25}}, uniform[float32]("w", 1, 1, 1)
	o := withRule(t, adam.Options{}, s, p)
	for _, s.LR = range s.rates {
		mustStep(t, o)
	}
	wantNear(t, "the weight", float64(p.Value[0]), 0.25, 0)
}

// The manual gives these as where DeepSpeed's rules and PyTorch's SparseAdam differ.
func TestWherePeersDiffer(t *testing.T) {
	still, decayed := uniform[float32]("", 1, 1, 0), uniform[float32]("", 1, 1, -0.1)
	mustStep(t, withRule(t, adam.Options{}, new(adam.DefaultLion()), still))
	wantNear(t, "Lion's weight with no gradient", average(still.Value), 1, 0)
	mustStep(t, withRule(t, adam.Options{}, &adam.Adagrad{LR: 0.1, Eps: 1e-10, WeightDecay: 0.5}, decayed))
	wantNear(t, "Adagrad's weight with decay", average(decayed.Value), 0.9, 1e-6)

	table := &adam.Table[float32]{Width: 1, Value: []float32{0}, Rows: []int{0}, Grad: []float32{1e-7}}
	mustStep(t, newOptimizer(t, adam.Options{}, withLR(0.1), table))
	wantNear(t, "a table's row", average(table.Value), -0.1/1.1, 1e-6)
}
