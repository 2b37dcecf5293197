// Package search is an example of an op that finds a byte, with masks.
package search

//go:generate go run ../../../cmd/simdop gen --asm --targets all -o . --package search c/search.c
