// Package matmul is the training example's matrix product: the C op c/matmul.c,
// and a Go twin with the same bits for builds without cgo.
package matmul

//go:generate go run ../../../../../builder/cmd/simdop gen -o . --package matmul c/matmul.c
