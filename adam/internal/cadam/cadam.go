// Package cadam is the float32 step as a C op, written once over <simdop/vec.h>.
// It holds the op builder to the standard of the assembly: the same bits on every
// target. Its source is c/adam.c.
package cadam

//go:generate go run ../../../builder/cmd/simdop gen -o . --package cadam c/adam.c

// The options of [AdamStep].
const (
	Decoupled = 1 << iota
	Maximize
	NoBiasCorrection
)
