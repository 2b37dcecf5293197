// Package kernels is the examples' inner loops: the C op c/kernels.c, and Go twins for
// other architectures. The twins have the same bits, except where they take an exponential.
package kernels

//go:generate go run ../../../../builder/cmd/simdop gen --asm -o . --package kernels c/kernels.c
