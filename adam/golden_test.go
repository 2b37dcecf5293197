package adam_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/simd"
)

// A goldenCase is a run of real PyTorch, recorded by testdata/golden.py.
type goldenCase struct {
	Name, Type, Rule string
	Groups           []goldenGroup
	MaxNorm, Scale   float64
	vectors          tensors
}

// A goldenGroup has the hyperparameters of every rule.
type goldenGroup struct {
	adam.Config
	Momentum, Dampening, LRDecay float64
	Nesterov                     bool
}

const goldenSteps, goldenSize = 20, 35

func goldenCases(t *testing.T) []goldenCase {
	vectors, h := readTensors(t, "testdata/golden.safetensors")
	var cases []goldenCase
	must(t, json.Unmarshal([]byte(h.Meta["cases"]), &cases))
	for i := range cases {
		cases[i].vectors = vectors
	}
	return cases
}

func goldenCaseNamed(t *testing.T, name string) goldenCase {
	cases := goldenCases(t)
	return cases[slices.IndexFunc(cases, func(c goldenCase) bool { return c.Name == name })]
}

func (c goldenCase) vector(group int, suffix string) []float64 {
	return c.vectors[fmt.Sprint(c.Name, "/", group, suffix)]
}

func (c goldenCase) grad(group, step int) []float64 {
	return c.vector(group, ".grads")[step*goldenSize:][:goldenSize]
}

// start returns an optimizer at the start of c, and a function that takes its steps.
func start[T adam.Element](t *testing.T, c goldenCase, target simd.Target) (*adam.Optimizer, func(from, to int)) {
	o, err := adam.New(adam.Options{Target: target, MaxNorm: c.MaxNorm})
	must(t, err)
	params := make([]adam.Param[T], len(c.Groups))
	for i := range params {
		params[i].Value = convert[T](c.vector(i, ".start"))
		g := c.Groups[i]
		must(t, o.AddGroup(map[string]adam.Rule{
			"adam": &g.Config, "rmsprop": &g.Config,
			"sgd":     &adam.SGD{LR: g.LR, Momentum: g.Momentum, Dampening: g.Dampening, WeightDecay: g.WeightDecay, Nesterov: g.Nesterov, Maximize: g.Maximize},
			"lion":    &adam.Lion{LR: g.LR, Beta1: g.Beta1, Beta2: g.Beta2, WeightDecay: g.WeightDecay},
			"adagrad": &adam.Adagrad{LR: g.LR, LRDecay: g.LRDecay, Eps: g.Eps, WeightDecay: g.WeightDecay},
		}[c.Rule], &params[i]))
	}
	return o, func(from, to int) {
		for step := from; step < to; step++ {
			for i := range params {
				if step >= 3*i {
					params[i].Grad = convert[T](c.grad(i, step))
				}
			}
			result, err := o.StepScaled(c.Scale)
			must(t, err)
			if c.MaxNorm > 0 {
				want := c.vectors[c.Name+"/norms"][step]
				wantNear(t, "the norm", result.GradNorm, want, want*c.tolerance())
			}
		}
	}
}

func (c goldenCase) tolerance() float64 {
	if c.Type == "float64" {
		return 1e-14
	}
	return 1e-6
}

// compare returns the first element of got that is not PyTorch's.
func (c goldenCase) compare(got tensors) error {
	for group := range c.Groups {
		name := strconv.Itoa(group)
		for _, suffix := range []string{"", ".exp_avg", ".exp_avg_sq", ".max_exp_avg_sq", ".sum", ".momentum_buffer", ".step"} {
			if suffix == ".step" && (c.Rule == "lion" || c.Rule == "sgd") || suffix == ".exp_avg" && c.Rule == "rmsprop" {
				continue // PyTorch keeps none
			}
			ours, want := got[name+suffix], c.vector(group, suffix)
			if master := got[name+suffix+".master"]; master != nil {
				ours = master
			}
			if len(ours) != len(want) {
				return fmt.Errorf("%s%s has %d elements, want %d", name, suffix, len(ours), len(want))
			}
			for i := range want {
				size := 2 * want[i]
				switch suffix {
				case "":
					size = 0.5
				case ".momentum_buffer": // its terms cancel, so its error goes with their size
					size = c.Groups[group].WeightDecay
					for step := range goldenSteps {
						size += math.Abs(c.grad(group, step)[i]) / c.Scale / 4
					}
				case ".exp_avg": // as do these
					if size = 0; c.Rule == "adam" {
						size = 10 * math.Sqrt(c.vector(group, ".exp_avg_sq")[i])
						break
					}
					for step := range goldenSteps {
						size += math.Abs(c.grad(group, step)[i]) / c.Scale / 100
					}
				}
				if !(math.Abs(ours[i]-want[i]) <= size*c.tolerance()) {
					return fmt.Errorf("%s%s[%d] is %v, and PyTorch has %v", name, suffix, i, ours[i], want[i])
				}
			}
		}
	}
	return nil
}

func TestOptimizerMatchesPyTorch(t *testing.T) {
	starts := map[string]func(*testing.T, goldenCase, simd.Target) (*adam.Optimizer, func(from, to int)){
		"float32": start[float32], "float64": start[float64], "bfloat16": start[half.BFloat16], "float16": start[half.Float16],
	}
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, c := range goldenCases(t) {
			t.Run(c.Name, func(t *testing.T) {
				o, steps := starts[c.Type](t, c, target)
				steps(0, goldenSteps)
				must(t, c.compare(stateOf(t, o)))
			})
		}
	})
}

// replay runs a case of one group through Step. adjust may change each step's Config.
func replay[T adam.Float](t *testing.T, c goldenCase, adjust func(*adam.Config, int)) tensors {
	p := convert[T](c.vector(0, ".start"))
	var s adam.State[T]
	for step := range goldenSteps {
		cfg := c.Groups[0].Config
		adjust(&cfg, step+1)
		must(t, adam.Step(p, convert[T](c.grad(0, step)), &s, cfg))
	}
	return tensors{"0": convert[float64](p), "0.exp_avg": convert[float64](s.M), "0.exp_avg_sq": convert[float64](s.V),
		"0.max_exp_avg_sq": convert[float64](s.VMax), "0.step": {float64(s.Step)}}
}

func TestStepMatchesPyTorch(t *testing.T) {
	replays := map[string]func(*testing.T, goldenCase, func(*adam.Config, int)) tensors{"float32": replay[float32], "float64": replay[float64]}
	for _, c := range goldenCases(t) {
		if len(c.Groups) == 1 {
			t.Run(c.Name, func(t *testing.T) { must(t, c.compare(replays[c.Type](t, c, func(*adam.Config, int) {}))) })
		}
	}
}

func TestGoldenToleranceCatchesMisplacedEpsilon(t *testing.T) {
	c := goldenCaseNamed(t, "adam-float32")
	beforeBiasCorrection := func(cfg *adam.Config, step int) { cfg.Eps /= math.Sqrt(1 - math.Pow(cfg.Beta2, float64(step))) }
	if c.compare(replay[float32](t, c, beforeBiasCorrection)) == nil {
		t.Fatal("the comparison passes an epsilon that is added before bias correction")
	}
}

// At this step, only the first two parameters have stepped.
const handOver = goldenSteps / 4

// handedOver names the file that PyTorch saved at that step, for a case of each rule.
var handedOver = map[string]string{"groups": "pytorch", "lion-float32": "pytorch-lion", "adagrad-float32": "pytorch-adagrad", "sgd-float32": "pytorch-sgd"}

func TestWeContinuePyTorchsRun(t *testing.T) {
	for name, file := range handedOver {
		c := goldenCaseNamed(t, name)
		o, steps := start[float32](t, c, simd.Auto)
		_, err := o.LoadFile("testdata/" + file + ".safetensors")
		must(t, err)
		steps(handOver, goldenSteps)
		must(t, c.compare(stateOf(t, o)))
	}
}

// python returns a command that runs a script of testdata.
func python(t *testing.T, args ...string) *exec.Cmd {
	path := os.Getenv("SIMDOP_PYTHON")
	if path == "" || testing.Short() {
		t.Skip("needs SIMDOP_PYTHON to name a Python that has torch and safetensors, and no -short")
	}
	cmd := exec.Command(path, append([]string{"-B"}, args...)...)
	cmd.Dir, cmd.Env = "testdata", append(os.Environ(), "PYTHONPATH=../python")
	return cmd
}

func TestPyTorchContinuesOurRun(t *testing.T) {
	dir := t.TempDir()
	resume := python(t, "resume.py", dir, strconv.Itoa(handOver)) // once, since importing torch takes seconds
	for name := range handedOver {
		o, steps := start[float32](t, goldenCaseNamed(t, name), simd.Auto)
		steps(0, handOver)
		must(t, o.SaveFile(filepath.Join(dir, name), nil))
	}
	if out, err := resume.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for name := range handedOver {
		t.Run(name, func(t *testing.T) {
			got, _ := readTensors(t, filepath.Join(dir, name))
			must(t, goldenCaseNamed(t, name).compare(got))
		})
	}
}
