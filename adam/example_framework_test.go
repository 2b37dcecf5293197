package adam_test

import (
	"fmt"
	"unsafe"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

// A denseLayer stands for one of a framework that has its own types.
type denseLayer struct {
	name           string
	weights, grads []float32
}

func (l *denseLayer) backward() { l.grads = []float32{1} }

func ExampleSGD() {
	layers := []*denseLayer{{name: "fc", weights: []float32{1}}}
	opt, err := adam.New(adam.Options{})
	check(err)

	sgd := adam.SGD{LR: 0.1, Momentum: 0.9}
	params := make([]adam.Param[float32], len(layers))
	for i, l := range layers {
		params[i] = adam.Param[float32]{Name: l.name, Value: l.weights}
		check(opt.AddGroup(&sgd, &params[i]))
	}
	for range 2 {
		for i, l := range layers {
			l.backward()
			params[i].Grad = l.grads // the framework may have made a new slice
		}
		_, err := opt.Step()
		check(err)
	}
	fmt.Printf("%.2f\n", layers[0].weights)
	// Output: [0.71]
}

func Example_foreignMemory() {
	bits := []uint16{0x3f80, 0x4000}
	pointer, n := unsafe.Pointer(&bits[0]), len(bits)

	value := unsafe.Slice((*half.BFloat16)(pointer), n)
	fmt.Println(value[0].Float32(), value[1].Float32())
	// Output: 1 2
}
