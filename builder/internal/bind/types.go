package bind

import (
	"fmt"
	gotoken "go/token"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A Type is a C type that Go has too, or void. Its sizes are those of amd64 and arm64.
type Type struct {
	C      string // a number as <stdint.h> spells it, or a struct's own name
	Go     string // empty for void
	Kind   reflect.Kind
	Size   int
	Fields []Field `json:",omitempty"` // of a struct

	HasBitField bool `json:",omitempty"` // one with no name, where Go has padding
}

// A Field is a part of a struct.
type Field struct {
	Name   string // in C
	Type   Type
	Dims   []int `json:",omitempty"` // of an array
	Offset int

	IsVector bool `json:",omitempty"` // its last dimension is a vector's
}

func (t Type) String() string { return t.C }

// IsFloat reports whether t goes in a floating-point register.
func (t Type) IsFloat() bool { return t.Kind == reflect.Float32 || t.Kind == reflect.Float64 }

func (t Type) holdsFloat() (found bool) {
	t.Walk(func(part Type) { found = found || part.IsFloat() })
	return found
}

// IsSigned reports whether t is a signed integer in Go.
func (t Type) IsSigned() bool { return t.Kind >= reflect.Int && t.Kind <= reflect.Int64 }

func (t Type) isInteger() bool { return t.Kind >= reflect.Int && t.Kind <= reflect.Uint64 }

// IsStruct reports whether t has fields.
func (t Type) IsStruct() bool { return t.Kind == reflect.Struct }

// align is the alignment that Go gives t.
func (t Type) align() int {
	if !t.IsStruct() {
		return t.Size
	}
	largest := 1
	for _, f := range t.Fields {
		largest = max(largest, f.Type.align())
	}
	return largest
}

// Walk calls visit for each type within t, and then for t.
func (t Type) Walk(visit func(Type)) {
	for _, f := range t.Fields {
		f.Type.Walk(visit)
	}
	visit(t)
}

// Numbers calls visit for each number in t, with its offset: for t itself, or for
// each of a struct's fields and their elements, in order.
func (t Type) Numbers(visit func(number Type, offset int)) {
	if !t.IsStruct() {
		visit(t, 0)
	}
	for _, f := range t.Fields {
		count := 1
		for _, n := range f.Dims {
			count *= n
		}
		for i := range count {
			start := f.Offset + i*f.Type.Size
			f.Type.Numbers(func(number Type, offset int) { visit(number, start+offset) })
		}
	}
}

// Equal reports whether t and u are the same to Go.
func (t Type) Equal(u Type) bool {
	return t.Go == u.Go && t.Size == u.Size && slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool {
		return f.Name == g.Name && f.Offset == g.Offset && slices.Equal(f.Dims, g.Dims) && f.Type.Equal(g.Type)
	})
}

// Fits reports whether a Go type has t's layout, whatever its fields are called.
func (t Type) Fits(given reflect.Type) bool {
	if !t.IsStruct() {
		return given.Kind() == t.Kind && given.PkgPath() == ""
	}
	if given.Kind() != reflect.Struct || given.NumField() != len(t.Fields) || int(given.Size()) != t.Size {
		return false
	}
	for i, f := range t.Fields {
		field := given.Field(i).Type
		for _, n := range f.Dims {
			if field.Kind() != reflect.Array || field.Len() != n {
				return false
			}
			field = field.Elem()
		}
		if int(given.Field(i).Offset) != f.Offset || field.Kind() != f.Type.Kind || f.Type.IsStruct() && !f.Type.Fits(field) {
			return false
		}
	}
	return true
}

// Brackets spells the dimensions of an array, as C and Go both do.
func (f Field) Brackets() (text string) {
	for _, n := range f.Dims {
		text += fmt.Sprintf("[%d]", n)
	}
	return text
}

// GoName returns the exported name for one of C's: mat_vec becomes MatVec.
func GoName(name string) (camel string) {
	for word := range strings.SplitSeq(name, "_") {
		if letters := []rune(word); len(letters) > 0 {
			camel += string(unicode.ToUpper(letters[0])) + string(letters[1:])
		}
	}
	return camel
}

// IsExportable reports whether Go can export a name. C also allows $, accents
// that are characters of their own, and a first letter that has no capital.
func IsExportable(name string) bool { return gotoken.IsIdentifier(name) && gotoken.IsExported(name) }

func number[T any](c string) Type {
	t := reflect.TypeFor[T]()
	return Type{C: c, Go: t.Name(), Kind: t.Kind(), Size: int(t.Size())}
}

// named has the types that need no compiler to be understood, and at which a typedef ends.
var named = map[string]Type{
	"void": {C: "void"}, "float": number[float32]("float"), "double": number[float64]("double"),
	"size_t": {C: "size_t", Go: "int", Kind: reflect.Int, Size: 8},
	"int8_t": number[int8]("int8_t"), "int16_t": number[int16]("int16_t"), "int32_t": number[int32]("int32_t"), "int64_t": number[int64]("int64_t"),
	"uint8_t": number[uint8]("uint8_t"), "uint16_t": number[uint16]("uint16_t"), "uint32_t": number[uint32]("uint32_t"), "uint64_t": number[uint64]("uint64_t"),
	"_Bool": number[bool]("_Bool"), // bool may be anybody's typedef
}

var integerWords = strings.Fields("signed unsigned char short int long")

const typeAdvice = "use float, double, size_t or a fixed-width integer such as int32_t"

// basicType reads a type that is one of named, or is made of C's keywords. problem
// says why such a type cannot be bound.
func basicType(spelling string) (t Type, problem string, ok bool) {
	if t, ok := named[spelling]; ok {
		return t, "", true
	}
	count := map[string]int{}
	for word := range strings.FieldsSeq(spelling) {
		count[word]++
		if !slices.Contains(integerWords, word) && word != "double" && word != "wchar_t" {
			return t, "", false
		}
	}
	sign, charType := "", "char"
	if count["unsigned"] > 0 {
		sign, charType = "u", "uint8_t"
	}
	bits := 32
	switch {
	case count["long"] == 1 || count["wchar_t"] > 0:
		return t, "is a " + spelling + ", whose size differs by platform; " + typeAdvice, true
	case count["char"] > 0 && count["signed"] == 0:
		return Type{C: charType, Go: "byte", Kind: reflect.Uint8, Size: 1}, "", true
	case count["char"] > 0:
		bits = 8
	case count["short"] > 0:
		bits = 16
	case count["long"] > 0:
		bits = 64
	}
	return named[fmt.Sprintf("%sint%d_t", sign, bits)], "", len(count) > 0
}
