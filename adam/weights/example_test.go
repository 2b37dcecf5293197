package weights_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/weights"
)

// A small Llama in three shards, with a vocabulary of 12 and a width of 4.
const llama = "../testdata/models/llama"

// check stands for a program's own handling of an error.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	model, err := weights.Open(llama)
	check(err)
	defer model.Close()
	for _, t := range model.Tensors()[:2] {
		fmt.Println(t.Name, t.Type, t.Shape)
	}
	norm := make([]float32, 4)
	check(weights.Read(model, "model.norm.weight", norm))

	fmt.Println(norm)
	// Output:
	// model.embed_tokens.weight BF16 [12 4]
	// model.layers.0.input_layernorm.weight BF16 [4]
	// [1 1 1 1]
}

func Example_transposed() {
	model, err := weights.Open(llama)
	check(err)
	defer model.Close()
	const out, in = 6, 4

	stored := make([]float32, out*in) // PyTorch keeps a linear layer as [out, in]
	check(weights.Read(model, "model.layers.0.mlp.up_proj.weight", stored))
	up := &adam.Param[float32]{Name: "up", Shape: []int{in, out}, Value: make([]float32, in*out)}
	for row := range out {
		for column := range in {
			up.Value[column*out+row] = stored[row*in+column]
		}
	}

	fmt.Printf("%.4f\n%.4f\n", stored[:in+1], up.Value[:2])
	// Output:
	// [0.0098 0.0110 -0.0160 -0.0167 -0.0028]
	// [0.0098 -0.0028]
}

func Example_grownVocabulary() {
	model, err := weights.Open(llama)
	check(err)
	defer model.Close()
	const vocabulary, width, added = 12, 4, 2

	embedding := &adam.Table[float32]{Name: "model.embed_tokens.weight", Width: width, Value: make([]float32, (vocabulary+added)*width)}
	old, fresh := embedding.Value[:vocabulary*width], embedding.Value[vocabulary*width:]
	check(weights.Read(model, embedding.Name, old))
	for i := range fresh { // each new token starts as the mean of the old ones
		for token := range vocabulary {
			fresh[i] += old[token*width+i%width] / vocabulary
		}
	}

	fmt.Printf("%.4f\n", fresh)
	// Output: [0.0043 -0.0140 -0.0025 -0.0022 0.0043 -0.0140 -0.0025 -0.0022]
}

func Example_eightBits() {
	model, err := weights.Open("../testdata/models/float8.safetensors")
	check(err)
	defer model.Close()
	const rows, columns = 2, 3

	w, scales := make([]float32, rows*columns), make([]float32, rows)
	check(weights.Read(model, "proj.weight", w)) // F8_E4M3
	check(weights.Read(model, "proj.weight_scale", scales))
	for i := range w {
		w[i] *= scales[i/columns]
	}

	fmt.Printf("%.2f\n", w)
	// Output: [1.00 -2.00 4.00 0.25 0.50 -1.00]
}

func Example_headOnly() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	model, err := weights.Open(llama)
	check(err)
	defer model.Close()
	const vocabulary, width, classes = 12, 4, 2
	backward := func(embedding, grad []float32) { copy(grad, embedding) } // stands for a model's

	frozen := make([]float32, vocabulary*width) // and so for each frozen tensor; the optimizer never sees them
	check(weights.Read(model, "model.embed_tokens.weight", frozen))

	head := &adam.Param[float32]{Name: "score.weight", Shape: []int{classes, width}}
	head.Value, head.Grad = make([]float32, classes*width), make([]float32, classes*width)
	opt, err := adam.New(adam.Options{})
	check(err)
	check(opt.Add(new(adam.DefaultAdamWConfig()), head))
	for range 3 {
		backward(frozen, head.Grad)
		_, err := opt.Step()
		check(err)
		check(opt.SaveFile(filepath.Join(dir, "run.safetensors"), nil)) // the head and its state alone
	}

	check(opt.SaveWeights(filepath.Join(dir, "model.safetensors"), adam.SaveOptions{Base: llama}))
	config, err := os.ReadFile(filepath.Join(llama, "config.json"))
	check(err)
	check(os.WriteFile(filepath.Join(dir, "config.json"), config, 0o666))

	for _, name := range []string{"run.safetensors", "model.safetensors"} {
		saved, err := weights.Open(filepath.Join(dir, name))
		check(err)
		fmt.Println(name, "has", len(saved.Tensors()), "tensors")
		check(saved.Close())
	}
	// Output:
	// run.safetensors has 4 tensors
	// model.safetensors has 12 tensors
}
