package simd_test

import (
	"fmt"
	"log"

	"github.com/simdop/simdop/simd"
)

func ExampleParseTargets() {
	targets, err := simd.ParseTargets("AVX2; scalar")
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range targets {
		fmt.Println(t, t.Define())
	}
	// Output:
	// avx2 -D__AVX256__
	// scalar -D__SCALAR__
}

// A dispatcher takes the first supported target that it has code for.
func ExampleSupported() {
	kernels := map[simd.Target]func() string{simd.Scalar: func() string { return "portable" }}
	for _, t := range simd.Supported() {
		if kernel, ok := kernels[t]; ok {
			fmt.Println(kernel())
			break
		}
	}
	// Output: portable
}
