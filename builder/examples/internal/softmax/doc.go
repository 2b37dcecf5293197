// Package softmax shows <simdop/vec_math.h>: c/softmax.c takes the exponential of whole vectors.
package softmax

//go:generate go run ../../../cmd/simdop gen --asm -o . --package softmax c/softmax.c
