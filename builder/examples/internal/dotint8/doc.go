// Package dotint8 is an example of an op that multiplies bytes, with both tiers.
package dotint8

//go:generate go run ../../../cmd/simdop gen --asm --targets all,avx512icl,neondot -o . --package dotint8 c/dotint8.c
