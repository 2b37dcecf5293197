package simd_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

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

// A dispatcher picks among the targets that it has code for.
func ExamplePick() {
	kernels := map[simd.Target]func() string{simd.Scalar: func() string { return "portable" }}
	target := simd.Pick(slices.Collect(maps.Keys(kernels))...)
	fmt.Println(kernels[target]())
	// Output: portable
}
