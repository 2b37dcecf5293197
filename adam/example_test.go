package adam_test

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

func ExampleStep() {
	params, grads := []float32{1, 2, 3}, []float32{0.5, -0.5, 0}
	var state adam.State[float32]
	if err := adam.Step(params, grads, &state, adam.DefaultAdamWConfig()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.5f\n", params)
	// Output: [0.99899 2.00098 2.99997]
}

func ExampleOptimizer() {
	weight := &adam.Param[float32]{Name: "fc.weight", Value: make([]float32, 6), Grad: make([]float32, 6)}
	bias := &adam.Param[float32]{Name: "fc.bias", Value: make([]float32, 2), Grad: make([]float32, 2)}
	backward := func() { weight.Grad[0], bias.Grad[0] = 3, 4 }

	opt, err := adam.New(adam.Options{MaxNorm: 1, ZeroGrad: true})
	if err != nil {
		log.Fatal(err)
	}
	decayed, plain := adam.DefaultAdamWConfig(), adam.DefaultConfig()
	if err := opt.Add(&decayed, weight); err != nil {
		log.Fatal(err)
	}
	if err := opt.Add(&plain, bias); err != nil {
		log.Fatal(err)
	}
	for step := range 2 {
		backward()
		decayed.LR = 0.1 / float64(step+1) // a schedule
		result, err := opt.Step()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("norm %v, weight %.3f\n", result.GradNorm, weight.Value[0])
	}
	// Output:
	// norm 5, weight -0.100
	// norm 5, weight -0.150
}

func ExampleLossScale() {
	w := &adam.Param[half.Float16]{Value: make([]half.Float16, 1), Grad: make([]half.Float16, 1)}
	opt, err := adam.New(adam.Options{SkipNonFinite: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := opt.Add(new(adam.DefaultConfig()), w); err != nil {
		log.Fatal(err)
	}
	backward := func(lossFactor float64) { w.Grad[0] = half.ToFloat16(float32(1.5 * lossFactor)) }

	scale := adam.DefaultLossScale()
	for range 2 {
		backward(scale.Scale)
		result, err := scale.Step(opt)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%+v\n", result)
	}
	resumable, _ := json.Marshal(scale) // for a checkpoint's meta
	fmt.Println(string(resumable))
	// Output:
	// {GradNorm:+Inf Skipped:true}
	// {GradNorm:1.5 Skipped:false}
	// {"Scale":32768,"Interval":2000,"GoodSteps":1}
}

func ExampleOptimizer_SaveFile() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "run.safetensors")
	opt, err := adam.New(adam.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := opt.Add(new(adam.DefaultConfig()), &adam.Param[float32]{Name: "w", Value: []float32{1}}); err != nil {
		log.Fatal(err)
	}

	if err := opt.SaveFile(path, map[string]string{"epoch": "3"}); err != nil {
		log.Fatal(err)
	}
	// Later, on an optimizer with the same parameters:
	meta, err := opt.LoadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(meta["epoch"])
	// Output: 3
}
