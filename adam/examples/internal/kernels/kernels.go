// Package kernels is the examples' inner loops: the C op c/kernels.c, and Go twins for
// other architectures. The twins have the same bits, except where they take an exponential.
package kernels

//go:generate go run ../../../../builder/cmd/simdop gen --asm -o . --package kernels c/kernels.c

// Transpose sets dst to the transpose of src, whose number of rows must be a multiple of 4.
func Transpose(rows, cols int, src, dst []float32) {
	for i := 0; i < rows; i += 4 {
		a, b := src[i*cols:][:cols], src[(i+1)*cols:][:cols]
		c, d := src[(i+2)*cols:][:cols], src[(i+3)*cols:][:cols]
		for j := range cols {
			to := (*[4]float32)(dst[j*rows+i:])
			to[0], to[1], to[2], to[3] = a[j], b[j], c[j], d[j]
		}
	}
}
