// Package bench times a call of an op, and the gallery's kernels, beside their peers. It is a
// module of its own, so that nobody else depends on them.
package bench

//go:generate go run -C ../.. ./builder/cmd/simdop gen --asm --targets avx512,avx2 -o builder/bench/asm --package asm builder/bench/c/dot.c
//go:generate go run -C ../.. ./builder/cmd/simdop gen --targets avx512,avx2 -o builder/bench/cgo --package cgo builder/bench/c/dot.c
//go:generate go run -C ../.. ./builder/cmd/simdop gen --asm --targets avx2 -o builder/bench/calls --package calls builder/bench/c/calls.c
