package bind

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A reader turns a compiler's types into ours.
type reader struct {
	unit      Unit
	typedefs  map[*dwarf.StructType]string
	enumBases map[dwarf.Type]*dwarf.Entry
}

// nameStructs notes the typedefs that name a struct itself, so that its other names lead to one type.
func (r reader) nameStructs(t dwarf.Type) {
	switch t := t.(type) {
	case *dwarf.QualType:
		r.nameStructs(t.Type)
	case *dwarf.ArrayType:
		r.nameStructs(t.Type)
	case *dwarf.TypedefType:
		if s, ok := unqualified(t.Type).(*dwarf.StructType); ok && r.typedefs[s] == "" {
			r.typedefs[s] = t.Name
		}
		r.nameStructs(t.Type)
	case *dwarf.StructType:
		for _, f := range t.Field {
			r.nameStructs(f.Type)
		}
	}
}

func unqualified(t dwarf.Type) dwarf.Type {
	if q, ok := t.(*dwarf.QualType); ok {
		return unqualified(q.Type)
	}
	return t
}

// read returns t, or what is wrong with it, in words that follow its name.
func (r reader) read(t dwarf.Type) (Type, string) {
	t = unqualified(t)
	if basic, problem, ok := basicType(t.Common().Name); ok {
		return basic, problem
	}
	switch t := t.(type) {
	case *dwarf.VoidType:
		return named["void"], ""
	case *dwarf.BoolType:
		return named["_Bool"], ""
	case *dwarf.TypedefType:
		return r.read(t.Type)
	case *dwarf.EnumType:
		return r.readEnum(t)
	case *dwarf.PtrType:
		return Type{}, "is a pointer, which has no length; pass an array with a bound, and indices into it"
	case *dwarf.ArrayType:
		return Type{}, "is an array or a vector by a typedef; write an array with its bound, as in float x[n * 4]"
	case *dwarf.StructType:
		if t.Kind != "union" {
			return r.readStruct(t)
		}
		return Type{}, "is a union, which Go lacks; use one of its members, or an array of bytes"
	}
	return Type{}, "is a " + t.String() + ", which Go lacks; " + typeAdvice
}

func (r reader) readStruct(s *dwarf.StructType) (Type, string) {
	t := Type{C: r.typedefs[s], Kind: reflect.Struct}
	if t.C == "" {
		t.C = s.StructName
	}
	t.Go = GoName(t.C)
	if !IsExportable(t.Go) || len(s.Field) == 0 {
		return t, "is a struct that has no field of its own, or no name that Go can export; give it a typedef and a field"
	}
	const advice = "; remove packed and aligned, and order the fields from the largest to the smallest"
	for _, c := range s.Field {
		f, size, problem := r.readField(c)
		name := GoName(f.Name)
		if problem == "" && (!IsExportable(name) || slices.ContainsFunc(t.Fields, func(g Field) bool { return GoName(g.Name) == name })) {
			problem = fmt.Sprintf("would be %q in Go, which is taken or cannot be exported; rename it", name)
		}
		if problem != "" {
			return t, fmt.Sprintf("has the field %s.%s, which %s", t.C, f.Name, problem)
		}
		if offset := roundUp(t.Size, f.Type.align()); f.Offset != offset {
			return t, fmt.Sprintf("has the field %s.%s at byte %d, and Go would put it at %d%s", t.C, f.Name, f.Offset, offset, advice)
		}
		t.Fields, t.Size = append(t.Fields, f), f.Offset+size
	}
	t.Size = roundUp(t.Size, t.align())
	if t.Size != int(s.ByteSize) {
		return t, fmt.Sprintf("takes %d bytes, and would take %d in Go%s", s.ByteSize, t.Size, advice)
	}
	definitions := r.definitionsOf(s)
	if slices.ContainsFunc(definitions, definition.isBigEndian) {
		return t, "stores its numbers big-endian, which Go cannot; remove scalar_storage_order, and swap the bytes in the function"
	}
	t.HasBitField = slices.ContainsFunc(definitions, definition.hasBitField)
	return t, ""
}

func (r reader) definitionsOf(s *dwarf.StructType) []definition {
	name, _, _ := strings.Cut(cmp.Or(s.StructName, r.typedefs[s]), "<") // a template's arguments
	var fields []string
	for _, f := range s.Field {
		fields = append(fields, f.Name)
	}
	return definitionsOf(r.unit.statements(), []string{"struct", "class"}, name, fields)
}

func (r reader) readField(c *dwarf.StructField) (f Field, size int, problem string) {
	f = Field{Name: c.Name, Offset: int(c.ByteOffset)}
	if c.BitSize != 0 {
		return f, 0, "is a bit-field; use a whole integer and shifts"
	}
	element, count := c.Type, 1
	for inner := element; inner != nil; {
		switch t := unqualified(inner).(type) {
		case *dwarf.TypedefType:
			inner = t.Type
		case *dwarf.ArrayType:
			f.IsVector = t.Name == vectorName
			f.Dims, count, element, inner = append(f.Dims, int(t.Count)), count*int(t.Count), t.Type, t.Type
		default:
			inner = nil
		}
	}
	if count <= 0 {
		return f, 0, "is an array with no length; pass it as an array of its own"
	}
	f.Type, problem = r.read(element)
	return f, count * f.Type.Size, problem
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// dropStaticMembers takes C++'s static members, which package dwarf counts as fields, out of the types that data returns.
func dropStaticMembers(data *dwarf.Data) {
	type parent struct {
		offset    dwarf.Offset
		members   []*dwarf.Entry
		hasStatic bool
	}
	parents := []*parent{{}}
	entries := data.Reader()
	for e, _ := entries.Next(); e != nil; e, _ = entries.Next() {
		p := parents[len(parents)-1]
		switch {
		case e.Children:
			parents = append(parents, &parent{offset: e.Offset})
		case e.Tag == dwarf.TagMember:
			p.members = append(p.members, e)
			p.hasStatic = p.hasStatic || isStatic(e)
		case e.Tag == 0 && len(parents) > 1: // the end of p's children
			parents = parents[:len(parents)-1]
			if p.hasStatic {
				keepFields(data, p.offset, p.members)
			}
		}
	}
}

func isStatic(member *dwarf.Entry) bool { return member.Val(dwarf.AttrDeclaration) != nil }

// keepFields leaves the struct at an offset with those of its members that are not static.
func keepFields(data *dwarf.Data, offset dwarf.Offset, members []*dwarf.Entry) {
	t, _ := data.Type(offset)
	s, ok := t.(*dwarf.StructType)
	if !ok || len(s.Field) != len(members) {
		return
	}
	var fields []*dwarf.StructField
	for i, f := range s.Field {
		if !isStatic(members[i]) {
			// Read again, since package dwarf takes an array for empty if the next member has its offset.
			f.Type, _ = data.Type(members[i].Val(dwarf.AttrType).(dwarf.Offset))
			fields = append(fields, f)
		}
	}
	s.Field = fields
}
