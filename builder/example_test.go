package builder_test

import (
	"fmt"
	"log"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/simd"
)

func ExampleFlags() {
	includeDir := "" // say from a variable that is not set
	flags, err := builder.Flags(simd.Scalar, "-I", includeDir, "-Wall")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(flags)
	// Output: [-O3 -ffp-contract=off -fno-math-errno -D__SCALAR__ -Wall]
}

func ExampleCgoFlags() {
	value, err := builder.CgoFlags(simd.NEON, "-I/opt/my headers")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(value)
	// Output: -O3 -ffp-contract=off -fno-math-errno -D__NEON__ '-I/opt/my headers'
}
