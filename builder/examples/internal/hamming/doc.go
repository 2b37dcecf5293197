// Package hamming is an example of an op that counts bits, with a tier.
package hamming

//go:generate go run ../../../cmd/simdop gen --asm --targets all,avx512icl -o . --package hamming c/hamming.c
