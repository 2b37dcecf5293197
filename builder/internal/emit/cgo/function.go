package cgo

import (
	"fmt"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
)

// A function spells the parts of the templates that are C, or call it.
type function struct{ emit.Function }

// CgoArgs converts each parameter for C, after a comma.
func (f function) CgoArgs() (args string) {
	for _, p := range f.Params {
		if p.Bound == nil {
			args += fmt.Sprintf(", C.%s(%s)", p.Type, p.Name)
		} else if p.Type.IsStruct() {
			args += fmt.Sprintf(", unsafe.Pointer(%s)", emit.FirstElement(p))
		} else {
			args += fmt.Sprintf(", (*C.%s)(unsafe.Pointer(%s))", p.Type, emit.FirstElement(p))
		}
	}
	return args
}

// CParams declares the parameters in C, as a0, a1 and so on.
func (f function) CParams() string {
	return emit.List(f.Params, func(i int, p bind.Param) string {
		switch {
		case p.Bound == nil:
			return fmt.Sprintf("%s a%d", p.Type, i)
		case p.Type.IsStruct(): // which only the op's own source declares
			return fmt.Sprint("void *a", i)
		case p.Const:
			return fmt.Sprintf("const %s *a%d", p.Type, i)
		}
		return fmt.Sprintf("%s *a%d", p.Type, i)
	})
}

// CResult spells the result's type for the dispatcher, which does not see the op's declarations.
func (f function) CResult() string {
	if f.Result.IsStruct() {
		return "struct simdop_result_" + f.Name
	}
	return f.Result.C
}

// cFields declares a struct's fields, in braces, under names that no macro has.
func cFields(t bind.Type) string {
	text := "{ "
	for i, f := range t.Fields {
		fieldType := f.Type.C
		if f.Type.IsStruct() {
			fieldType = "struct " + cFields(f.Type)
		}
		text += fmt.Sprintf("%s simdop_%d%s; ", fieldType, i, f.Brackets())
	}
	return text + "}"
}

// Dispatcher is the prototype of the C function that calls one of f's variants.
func (f function) Dispatcher(prefix string) string {
	params := "int variant"
	if len(f.Params) > 0 {
		params += ", " + f.CParams()
	}
	return fmt.Sprintf("%s %s_call_%s(%s)", f.CResult(), prefix, f.Name, params)
}

// CArgs passes on what CParams declares.
func (f function) CArgs() string {
	return emit.List(f.Params, func(i int, _ bind.Param) string { return fmt.Sprint("a", i) })
}
