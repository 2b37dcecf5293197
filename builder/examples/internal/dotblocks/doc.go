// Package dotblocks is an example of an op over an array of structs: a product of quantised blocks.
package dotblocks

//go:generate go run ../../../cmd/simdop gen --asm --targets all,avx512icl,neondot -o . --package dotblocks c/dotblocks.c
