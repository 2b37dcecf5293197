package bind

import (
	"debug/dwarf"
	"fmt"
	"math"
	"slices"
)

// DWARF's encodings of the types that an enum can have below it. Any other is unsigned.
const (
	encodingBool       = 2
	encodingSigned     = 5
	encodingSignedChar = 6
)

// enumBases returns the type below each enum of data, which package dwarf does not read.
func enumBases(data *dwarf.Data) map[dwarf.Type]*dwarf.Entry {
	bases := map[dwarf.Type]*dwarf.Entry{}
	entries := data.Reader()
	for e, _ := entries.Next(); e != nil; e, _ = entries.Next() {
		if e.Tag != dwarf.TagEnumerationType {
			continue
		}
		if t, err := data.Type(e.Offset); err == nil {
			bases[t] = baseOf(data, e)
		}
	}
	return bases
}

// baseOf follows an entry through typedefs to a number's type. It returns nil if there is none.
func baseOf(data *dwarf.Data, e *dwarf.Entry) *dwarf.Entry {
	entries := data.Reader()
	for e != nil && e.Tag != dwarf.TagBaseType {
		offset, ok := e.Val(dwarf.AttrType).(dwarf.Offset)
		if !ok {
			return nil
		}
		entries.Seek(offset)
		e, _ = entries.Next()
	}
	return e
}

// readEnum gives an enum the integer type that the compiler does.
func (r reader) readEnum(e *dwarf.EnumType) (Type, string) {
	base := r.enumBases[e]
	if base == nil {
		return Type{}, "is an enum whose type the compiler does not tell; give it a body in braces, or " + typeAdvice
	}
	encoding, _ := base.Val(dwarf.AttrEncoding).(int64)
	isNegative := func(v *dwarf.EnumValue) bool { return v.Val < 0 }
	name := fmt.Sprintf("int%d_t", 8*e.ByteSize)
	switch {
	case encoding == encodingBool:
		name = "_Bool"
	case base.Val(dwarf.AttrName) == "char" && !slices.ContainsFunc(e.Val, isNegative):
		name = "char" // which is unsigned, since the op exports one
	case encoding != encodingSigned && encoding != encodingSignedChar && !r.isOrdinary(e):
		name = "u" + name
	}
	if t, _, ok := basicType(name); ok {
		return t, ""
	}
	return Type{}, fmt.Sprintf("is an enum of %d bytes; %s", e.ByteSize, typeAdvice)
}

// isOrdinary reports whether e names no type, and its values are ints. It is then an int32, though
// compilers make it unsigned for as long as none is negative.
func (r reader) isOrdinary(e *dwarf.EnumType) bool {
	if e.ByteSize != 4 || len(e.Val) == 0 {
		return false
	}
	var names []string
	for _, v := range e.Val {
		if v.Val < 0 || v.Val > math.MaxInt32 {
			return false
		}
		names = append(names, v.Name)
	}
	return !slices.ContainsFunc(definitionsOf(r.unit.statements(), []string{"enum"}, e.EnumName, names), definition.hasFixedType)
}
