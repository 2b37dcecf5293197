package cdecl

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"errors"
	"fmt"
	"strings"
)

// Facts are what a compiler says that the typedefs and constants of some prototypes
// mean, by their spelling. A library keeps them, so that binding it needs no compiler.
type Facts struct {
	Types     map[string]Fact `json:",omitempty"`
	Constants map[string]int  `json:",omitempty"` // negative for what is no length
}

// A Fact is a type, or why it cannot be bound.
type Fact struct {
	Type    Type
	Problem string `json:",omitempty"`
}

// A Probe is the questions for a compiler. It is compiled after the op's source, with
// debugging information, which then has the answers.
type Probe struct{ types, constants []string }

// NewProbe returns what must be asked to bind decls, or nil if nothing must.
func NewProbe(decls []Decl) *Probe {
	p := new(Probe)
	for _, d := range decls {
		_, _ = (&binder{Decl: d, probe: p}).bind() // a problem shows again once there are facts
	}
	if len(p.types)+len(p.constants) == 0 {
		return nil
	}
	return p
}

const probeName = "simdop_probe"

// Source returns C with a pointer to each type, and an enum of each type's alignment
// and then each constant. Those are one more than their value, so that 0 can mean none.
func (p *Probe) Source() []byte {
	var numbers, pointers strings.Builder
	for i, t := range p.types {
		fmt.Fprintf(&numbers, "simdop_align%d = _Alignof(%s) + 1,\n", i, t)
		fmt.Fprintf(&pointers, "%s *simdop_type%d;\n", t, i)
	}
	for i, c := range p.constants {
		fmt.Fprintf(&numbers, "simdop_constant%d = __builtin_constant_p(%s) ? ((%[2]s) >= 0 && (%[2]s) < 0x7fffffff ? (%[2]s) + 1 : 0) : 0,\n", i, c)
	}
	return fmt.Appendf(nil, "struct %s {\nenum {\n%s} simdop_numbers;\n%s} %[1]s;\n", probeName, &numbers, &pointers)
}

// Facts reads the answers from the compiled probe.
func (p *Probe) Facts(object []byte) (*Facts, error) {
	answers, err := findProbe(object)
	if err != nil {
		return nil, fmt.Errorf("reading the compiler's description of the op's types: %w", err)
	}
	numbers := answers[0].Type.(*dwarf.EnumType).Val
	facts, r := &Facts{map[string]Fact{}, map[string]int{}}, reader{}
	for _, a := range answers[1:] {
		r.nameStructs(a.Type.(*dwarf.PtrType).Type)
	}
	for i, spelling := range p.types {
		t, problem := r.read(answers[1+i].Type.(*dwarf.PtrType).Type)
		if align := int(numbers[i].Val) - 1; problem == "" && align > t.align() {
			problem = fmt.Sprintf("is aligned to %d bytes, and Go would align it to %d; remove the attribute, or use an array of numbers for a vector", align, t.align())
		}
		facts.Types[spelling] = Fact{t, problem}
	}
	for i, spelling := range p.constants {
		facts.Constants[spelling] = int(numbers[len(p.types)+i].Val) - 1
	}
	return facts, nil
}

func findProbe(object []byte) ([]*dwarf.StructField, error) {
	var file interface{ DWARF() (*dwarf.Data, error) }
	var err error
	if file, err = elf.NewFile(bytes.NewReader(object)); err != nil {
		if file, err = macho.NewFile(bytes.NewReader(object)); err != nil {
			file, err = pe.NewFile(bytes.NewReader(object))
		}
	}
	if err != nil {
		return nil, err
	}
	data, err := file.DWARF()
	if err != nil {
		return nil, err
	}
	for entries := data.Reader(); ; {
		e, err := entries.Next()
		if e == nil {
			return nil, errors.Join(err, errors.New("it is not in the object"))
		}
		if e.Tag == dwarf.TagStructType && e.Val(dwarf.AttrName) == probeName {
			t, err := data.Type(e.Offset)
			if err != nil {
				return nil, err
			}
			return t.(*dwarf.StructType).Field, nil
		}
	}
}
