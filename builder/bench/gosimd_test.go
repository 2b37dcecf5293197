//go:build amd64 && cgo && go1.27 && goexperiment.simd

package bench

import (
	"simd"
	"slices"
)

func init() { goSIMDDot = dotInGo }

// dotInGo is c/dot.c in Go's package simd.
func dotInGo(a, b []float32) (total float32) {
	if len(a) != len(b) {
		panic("the lengths differ")
	}
	var sum0, sum1, sum2, sum3 simd.Float32s
	lanes := sum0.Len()
	a, b = slices.Clip(a), slices.Clip(b)
	i := 0
	for ; i <= len(a)-4*lanes; i += 4 * lanes {
		// Slices of a constant length spare the loads their bounds checks.
		x, y := a[i:i+4*lanes:i+4*lanes], b[i:i+4*lanes:i+4*lanes]
		sum0 = simd.LoadFloat32s(x).MulAdd(simd.LoadFloat32s(y), sum0)
		sum1 = simd.LoadFloat32s(x[lanes:]).MulAdd(simd.LoadFloat32s(y[lanes:]), sum1)
		sum2 = simd.LoadFloat32s(x[2*lanes:]).MulAdd(simd.LoadFloat32s(y[2*lanes:]), sum2)
		sum3 = simd.LoadFloat32s(x[3*lanes:]).MulAdd(simd.LoadFloat32s(y[3*lanes:]), sum3)
	}
	sum := sum0.Add(sum1).Add(sum2.Add(sum3))
	for ; i <= len(a)-lanes; i += lanes {
		sum = simd.LoadFloat32s(a[i:]).MulAdd(simd.LoadFloat32s(b[i:]), sum)
	}

	// The package has no sum across lanes. Four at a time keep the chain of additions short.
	var stored [16]float32
	sum.Store(stored[:])
	for k := 0; k < lanes; k += 4 {
		total += (stored[k] + stored[k+1]) + (stored[k+2] + stored[k+3])
	}
	for ; i < len(a); i++ {
		total += a[i] * b[i]
	}
	return total
}
