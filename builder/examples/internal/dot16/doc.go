// Package dot16 shows <simdop/vec_half.h>: c/dot16.c is a dot product of float16 numbers.
package dot16

//go:generate go run ../../../cmd/simdop gen --asm -o . --package dot16 c/dot16.c
