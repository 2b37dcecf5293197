package adam_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

func ExampleBuffer() {
	opt, err := adam.New(adam.Options{})
	if err != nil {
		log.Fatal(err)
	}
	mean := &adam.Buffer[float32]{Name: "1.running_mean", Value: make([]float32, 4)}
	batches := &adam.Buffer[int64]{Name: "1.num_batches_tracked", Shape: []int{}, Value: make([]int64, 1)}
	if err := opt.Add(nil, mean, batches); err != nil {
		log.Fatal(err)
	}
	if _, err := opt.LoadWeights("testdata/models/batchnorm.safetensors", adam.WeightOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(batches.Value)
	// Output: [3]
}

func ExampleOptimizer_LoadWeights() {
	opt, err := adam.New(adam.Options{})
	if err != nil {
		log.Fatal(err)
	}
	embedding := &adam.Table[float32]{Name: "embed_tokens.weight", Width: 4, Value: make([]float32, 12*4)}
	head := &adam.Param[float32]{Name: "head.weight", Shape: []int{2, 4}, Value: make([]float32, 2*4)}
	if err := opt.Add(new(adam.DefaultConfig()), embedding, head); err != nil {
		log.Fatal(err)
	}

	report, err := opt.LoadWeights("testdata/models/llama", adam.WeightOptions{
		Rename:       func(name string) string { return strings.TrimPrefix(name, "model.") },
		AllowMissing: true, // the head is new
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Missing, len(report.Unused))

	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	err = opt.SaveWeights(filepath.Join(dir, "model.safetensors"), adam.SaveOptions{
		Rename: func(name string) string { return "model." + name },
	})
	fmt.Println(err)
	// Output:
	// [head.weight] 10
	// <nil>
}

func ExampleOptimizer_Load() {
	optimizerOf := func(p adam.Parameter) *adam.Optimizer {
		opt, err := adam.New(adam.Options{})
		if err != nil {
			log.Fatal(err)
		}
		if err := opt.Add(new(adam.DefaultConfig()), p); err != nil {
			log.Fatal(err)
		}
		return opt
	}
	w := &adam.Param[half.BFloat16]{Name: "w", Value: make([]half.BFloat16, 1)}
	wide, narrow := optimizerOf(&adam.Param[float32]{Name: "w", Value: []float32{0.1}}), optimizerOf(w)

	var file bytes.Buffer
	if err := wide.Save(&file, map[string]string{"epoch": "3"}); err != nil {
		log.Fatal(err)
	}
	meta, err := narrow.Load(bytes.NewReader(file.Bytes()), int64(file.Len()), adam.LoadOptions{Convert: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(meta["epoch"], w.Value[0].Float32())
	// Output: 3 0.100097656
}
