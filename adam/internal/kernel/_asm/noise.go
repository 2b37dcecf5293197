package main

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// This file follows ../noise.go.

// A noiseSource has the counters of the vector that one stage deals with next.
type noiseSource struct {
	f       *program
	counter value // none if no layout needs it
}

func (f *program) newNoise(needed func(kernel.Layout) bool) noiseSource {
	if !slices.ContainsFunc(f.layouts, needed) {
		return noiseSource{f, none}
	}
	counter := f.variable()
	f.set(counter, f.apply(opCounter))
	return noiseSource{f, counter}
}

// during emits a stage with this noise, and moves on to the next vector.
func (n noiseSource) during(stage func()) {
	f := n.f
	f.counter = n.counter
	stage()
	if n.counter != none {
		f.set(n.counter, f.addInt(n.counter, f.literal(uint64(uint32(f.toNextVector())*kernel.NoiseStride))))
	}
}

// noise returns the 16 bits that round the array with role r.
func (f *program) noise(r rule.Role) value {
	switch r {
	case rule.Value:
		return f.apply(opMulHalves, f.xor(f.shiftRight(f.counter, 16), f.counter), f.literal(kernel.NoiseMultiplier))
	case rule.FirstMoment:
		return f.shiftRight(f.counter, 16)
	}
	return f.and(f.counter, f.literal(0xffff))
}
