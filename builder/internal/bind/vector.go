package bind

import (
	"debug/dwarf"
	"fmt"
)

// A vector in a struct has the layout of an array, but a function returns it in other registers.

// vectorName is the name that markVectors gives. Arrays have none.
const vectorName = "vector"

// markVectors names each vector type of data, which package dwarf reads as an array and keeps.
func markVectors(data *dwarf.Data) {
	const attrGNUVector dwarf.Attr = 0x2107
	entries := data.Reader()
	for e, _ := entries.Next(); e != nil; e, _ = entries.Next() {
		if e.Val(attrGNUVector) == nil {
			continue
		}
		if t, err := data.Type(e.Offset); err == nil {
			t.Common().Name = vectorName
		}
	}
}

// resultProblem says why a function cannot return t, if it cannot.
func resultProblem(t Type) (problem string) {
	// Compilers differ on whether a bit-field with no name keeps the floats beside it out of their
	// registers. No struct is returned in those that is larger than four doubles.
	mayUseFloatRegisters := t.holdsFloat() && t.Size <= 32
	t.Walk(func(s Type) {
		if s.HasBitField && mayUseFloatRegisters {
			problem = fmt.Sprintf("has a bit-field with no name in %s, which may change the registers that return it; remove it, or pad with a named field", s.C)
		}
		for _, f := range s.Fields {
			if f.IsVector {
				problem = fmt.Sprintf("has the field %s.%s, which is a vector; make it an array of numbers", s.C, f.Name)
			}
		}
	})
	return problem
}
