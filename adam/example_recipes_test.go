package adam_test

import (
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// check stands for a program's own handling of an error.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// optimizerOf returns an optimizer with Adam's defaults.
func optimizerOf(opts adam.Options, params ...adam.Parameter) *adam.Optimizer {
	opt, err := adam.New(opts)
	check(err)
	check(opt.Add(new(adam.DefaultConfig()), params...))
	return opt
}

func tensor(name string, value ...float32) *adam.Param[float32] {
	return &adam.Param[float32]{Name: name, Value: value, Grad: make([]float32, len(value))}
}

func Example_fineTuning() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "model.safetensors")
	check(optimizerOf(adam.Options{}, tensor("bert.layer0", 1), tensor("bert.layer1", 2), tensor("head", 3, 4)).SaveWeights(path, adam.SaveOptions{}))
	layer0, layer1, head := tensor("layer0", 0), tensor("layer1", 0), tensor("head", 0, 0, 0)
	opt := optimizerOf(adam.Options{}, layer0, layer1, head)

	layer0.Grad = nil // frozen: it is loaded and saved, and has no state
	report, err := opt.LoadWeights(dir, adam.WeightOptions{
		AllowMissing: true,
		Rename: func(name string) string {
			if name == "head" {
				return "" // ours has another size
			}
			return strings.TrimPrefix(name, "bert.")
		},
	})
	check(err)
	fmt.Println(report.Missing, report.Unused, layer0.Value, layer1.Value)
	// Output: [head] [head] [1] [2]
}

func ExampleTable() {
	const vocabulary, width = 50_000, 2
	tokens, gradByToken := []int{7, 42, 7}, []float32{1, 1, -1, -1, 1, 1}

	embedding := &adam.Table[float32]{Name: "embedding", Width: width, Value: make([]float32, vocabulary*width)}
	opt := optimizerOf(adam.Options{}, embedding)
	embedding.Rows, embedding.Grad = tokens, gradByToken // width numbers for each token
	_, err := opt.Step()
	check(err)
	fmt.Printf("%.3f\n", embedding.Value[7*width:][:2*width])
	// Output: [-0.001 -0.001 0.000 0.000]
}

func ExampleMixed() {
	const n, microBatches = 1, 4
	backward := func(grad []float32) { grad[0] += 0.5 }

	w := &adam.Mixed[half.BFloat16]{Name: "w", Value: make([]half.BFloat16, n), Grad: make([]float32, n)}
	opt := optimizerOf(adam.Options{MaxNorm: 1, ZeroGrad: true}, w)
	for range microBatches {
		backward(w.Grad) // adds to it
	}
	result, err := opt.StepScaled(microBatches) // the mean, with no pass to divide
	check(err)
	fmt.Println(result.GradNorm, w.Grad)
	// Output: 0.5 [0]
}

func ExampleLossScale_Update() {
	a, b := tensor("a", 1), tensor("b", 1)
	a.Grad[0], b.Grad[0] = 1, float32(math.Inf(1))
	encoder, decoder, scale := optimizerOf(adam.Options{}, a), optimizerOf(adam.Options{}, b), adam.DefaultLossScale()

	overflow := false
	for _, opt := range []*adam.Optimizer{encoder, decoder} {
		norm, err := opt.TotalGradNorm()
		check(err)
		overflow = overflow || math.IsInf(norm, 0) || math.IsNaN(norm)
	}
	for _, opt := range []*adam.Optimizer{encoder, decoder} {
		if !overflow { // both step, or neither
			_, err := opt.StepScaled(scale.Scale)
			check(err)
		}
	}
	stalled, err := scale.Update(overflow)
	check(err)
	fmt.Println(a.Value, scale.Scale, stalled)
	// Output: [1] 32768 false
}

func ExampleOptimizer_GradNorm() {
	weight, bias := tensor("fc.weight", 0), tensor("fc.bias", 0)
	weight.Grad[0], bias.Grad[0] = 3, 4
	opt, layers := optimizerOf(adam.Options{}, weight, bias), [][]adam.Parameter{{weight, bias}}

	for i, params := range layers {
		norm, err := opt.GradNorm(params...)
		check(err)
		fmt.Println("layer", i, "has the norm", norm)
	}
	// Output: layer 0 has the norm 5
}

func ExampleSetState() {
	w, cfg := tensor("w", 1, 1), adam.DefaultConfig()
	opt := optimizerOf(adam.Options{}, w)
	w.Grad[0] = 1
	_, err := opt.Step()
	check(err)

	state, err := adam.StateOf[float32](opt, w)
	check(err)
	check(opt.Remove(w))
	w.Value, w.Grad = append(w.Value, 0), append(w.Grad, 0)
	state.M, state.V = append(state.M, 0), append(state.V, 0)
	check(opt.Add(&cfg, w))
	check(adam.SetState(opt, w, state))

	state, err = adam.StateOf[float32](opt, w)
	check(err)
	fmt.Println(state.Step, state.M)
	// Output: 1 [0.1 0 0]
}
