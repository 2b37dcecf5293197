// Package matmul is the training example's matrix product: the C op c/matmul.c,
// and a Go twin with the same bits for other architectures.
package matmul

//go:generate go run ../../../../../builder/cmd/simdop gen --asm -o . --package matmul c/matmul.c
