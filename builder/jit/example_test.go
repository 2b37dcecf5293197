package jit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/jit"
)

func Example() {
	module, err := jit.Load(context.Background(), nil, builder.Op{Sources: []string{"testdata/saxpy.c"}})
	if err != nil {
		log.Fatal(err)
	}
	saxpy, err := jit.Bind[func(a float32, x, y []float32)](module, "saxpy")
	if err != nil {
		log.Fatal(err)
	}
	y := []float32{1, 1}
	saxpy(2, []float32{3, 4}, y)
	fmt.Println(y)
}
