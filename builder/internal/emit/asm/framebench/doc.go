// Package framebench times what a kernel's frame adds to a call on amd64.
package framebench

//go:generate go run ../../../../cmd/simdop gen --asm --targets avx2 -o . --package framebench c/frames.c
