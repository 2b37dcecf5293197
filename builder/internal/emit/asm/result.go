package asm

import (
	"fmt"
	"slices"

	"github.com/simdop/simdop/builder/internal/bind"
)

// A resultPart is the bytes of a struct that one register returns. Each part takes the next register of its kind.
type resultPart struct {
	offset, size int
	isFloat      bool
}

// eightbytes cuts a struct into parts for integer registers, or returns none if it takes more than two.
// The last may reach past the struct, into the padding that ends Go's arguments at a multiple of 8.
func eightbytes(t bind.Type) (parts []resultPart) {
	if t.Size > 16 {
		return nil
	}
	for offset := 0; offset < t.Size; offset += 8 {
		parts = append(parts, resultPart{offset: offset, size: 8})
	}
	return parts
}

// splitSystemV gives a float register to each eightbyte that holds nothing but floats.
func splitSystemV(t bind.Type) []resultPart {
	parts := eightbytes(t)
	for i := range parts {
		parts[i].isFloat = true
		t.Numbers(func(number bind.Type, offset int) {
			if offset/8 == i && !number.IsFloat() {
				parts[i].isFloat = false
			}
		})
	}
	return parts
}

// splitAAPCS gives a float register to each number of a homogeneous floating-point
// aggregate, which is up to four floats or up to four doubles.
func splitAAPCS(t bind.Type) []resultPart {
	const maxMembers = 4
	if t.Size > maxMembers*8 {
		return nil
	}
	var parts []resultPart
	t.Numbers(func(number bind.Type, offset int) {
		parts = append(parts, resultPart{offset, number.Size, number.IsFloat()})
	})
	differs := func(p resultPart) bool { return !p.isFloat || p.size != parts[0].size }
	if len(parts) > maxMembers || slices.ContainsFunc(parts, differs) {
		return eightbytes(t)
	}
	return parts
}

// returnsInMemory reports whether C itself writes a result of type t, to an address that it is given.
func (c *convention) returnsInMemory(t bind.Type) bool { return t.IsStruct() && c.split(t) == nil }

// takeResult moves the result from C's registers to Go's frame.
func (c *convention) takeResult(w *assembler, result word) {
	var integers, floats int // registers taken so far
	store := func(size int, isFloat bool, place string) {
		if isFloat {
			w.line("%s "+c.float+", %s", c.floats[size], floats, place)
			floats++
		} else {
			w.line("%s %s, %s", c.stores[size], c.integerResults[integers], place)
			integers++
		}
	}
	switch {
	case result.Size == 0 || c.returnsInMemory(result.Type):
	case result.IsStruct():
		// A part may span fields, and so has no name that go vet would accept.
		w.line(c.address, result.place, c.resultAddress)
		for _, p := range c.split(result.Type) {
			store(p.size, p.isFloat, fmt.Sprintf("%d(%s)", p.offset, c.resultAddress))
		}
	default:
		store(result.Size, result.IsFloat(), result.place)
	}
}
