package bind

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Facts are what a compiler says that the typedefs and constants of some prototypes
// mean, by their spelling. A library keeps them, so that binding it needs no compiler.
type Facts struct {
	Types     map[string]Fact `json:",omitempty"`
	Constants map[string]int  `json:",omitempty"` // negative for what is no length

	ConstantTypes map[string]Integer `json:",omitempty"` // of those that are no ints
}

// A Fact is a type, or why it cannot be bound.
type Fact struct {
	Type    Type
	Problem string `json:",omitempty"`
}

// Answers are the facts for the prototypes of each namespace, by its [Decl.scope].
type Answers map[string]*Facts

// A Probe is the questions for a compiler. It is compiled after the op's source, with
// debugging information, which then has the answers.
type Probe struct{ questions []question }

// A question is a type or a constant, where a prototype has it.
type question struct {
	spelling string
	isType   bool
	askedBy  Decl
}

// NewProbe returns what must be asked to bind decls, or nil if nothing must.
func NewProbe(decls []Decl) *Probe {
	p := new(Probe)
	for _, d := range decls {
		_, _ = (&binder{Decl: d, probe: p}).bind() // a problem shows again once there are facts
	}
	if len(p.questions) == 0 {
		return nil
	}
	return p
}

func (p *Probe) add(q question) {
	isSame := func(other question) bool {
		return other.spelling == q.spelling && other.isType == q.isType && other.askedBy.scope() == q.askedBy.scope()
	}
	if !slices.ContainsFunc(p.questions, isSame) {
		p.questions = append(p.questions, q)
	}
}

// probeMacros make a struct for each question, whose first field is an enum of numbers. For a
// type those are its alignment and whether C++ would pass it as C does, and a pointer to it
// follows. For a constant they are its value, or -1 if that is no length, and its [Integer].
const probeMacros = `
#ifdef __cplusplus
#define _Alignof alignof
#define SIMDOP_IS_PLAIN_(T) (__is_trivially_copyable(T) && __is_standard_layout(T) && __is_trivially_constructible(T, T &&))
#else
#define SIMDOP_IS_PLAIN_(T) 1
#endif
#define SIMDOP_LENGTH_(x) (__builtin_constant_p(x) ? ((x) >= 0 && (x) < 0x7fffffff ? (int)(x) : -1) : -1)
#define SIMDOP_INTEGER_(x) (2 * (sizeof((x) + 0) > 4) + ((__typeof__((x) + 0))-1 > 0))
#define SIMDOP_ANSWER_(name, first, second, more) \
	struct name { enum { name##_first = first, name##_second = second } numbers; more } name __attribute__((used));
#define SIMDOP_TYPE_(name, T) SIMDOP_ANSWER_(name, _Alignof(T), SIMDOP_IS_PLAIN_(T), T *type;)
#define SIMDOP_CONSTANT_(name, x) SIMDOP_ANSWER_(name, SIMDOP_LENGTH_(x), SIMDOP_INTEGER_(x), )
`

func probeName(question int) string { return fmt.Sprint("simdop_probe", question) }

// Source returns the questions as C or C++. Each is in the namespace of its prototype, and an
// error in it has that prototype's file and line.
func (p *Probe) Source() []byte {
	source := []byte(probeMacros)
	for i, q := range p.questions {
		macro, argument := "SIMDOP_CONSTANT_", "("+q.spelling+")" // it may have a template's commas
		if q.isType {
			macro, argument = "SIMDOP_TYPE_", q.spelling
		}
		closing := strings.Repeat("}", len(q.askedBy.namespaces))
		source = fmt.Appendf(source, "#line %d %s\n", max(q.askedBy.Line, 1), strconv.Quote(q.askedBy.Path))
		source = fmt.Appendf(source, "%s%s(%s, %s)%s\n", q.askedBy.scope(), macro, probeName(i), argument, closing)
	}
	return source
}

// Answers reads the probe as it was compiled after u.
func (p *Probe) Answers(u Unit, object []byte) (Answers, error) {
	data, err := readDWARF(object)
	if err != nil {
		return nil, fmt.Errorf("reading the compiler's description of the op's types: %w", err)
	}
	// Package dwarf keeps each type that it has read, so these two correct what it returns below.
	markVectors(data)
	dropStaticMembers(data)
	structs := structsByName(data)
	r := reader{u, map[*dwarf.StructType]string{}, enumBases(data)}
	fields := make([][]*dwarf.StructField, len(p.questions)) // nil where package dwarf cannot read the type
	for i, q := range p.questions {
		offset, found := structs[probeName(i)]
		if !found {
			return nil, fmt.Errorf("the compiler's description of the op's types lacks %s", q.spelling)
		}
		if t, err := data.Type(offset); err == nil {
			fields[i] = t.(*dwarf.StructType).Field
		}
		if q.isType && fields[i] != nil {
			r.nameStructs(fields[i][1].Type.(*dwarf.PtrType).Type)
		}
	}
	answers := Answers{}
	for i, q := range p.questions {
		scope := q.askedBy.scope()
		if answers[scope] == nil {
			answers[scope] = &Facts{map[string]Fact{}, map[string]int{}, map[string]Integer{}}
		}
		facts := answers[scope]
		if q.isType {
			facts.Types[q.spelling] = r.typeFact(fields[i])
			continue
		}
		value, integer := numbersOf(fields[i])
		facts.Constants[q.spelling] = value
		if Integer(integer) != cInt32 {
			facts.ConstantTypes[q.spelling] = Integer(integer)
		}
	}
	return answers, nil
}

func numbersOf(answer []*dwarf.StructField) (first, second int) {
	values := answer[0].Type.(*dwarf.EnumType).Val
	return int(values[0].Val), int(values[1].Val)
}

func (r reader) typeFact(answer []*dwarf.StructField) Fact {
	if answer == nil {
		return Fact{Problem: "is or holds a type that Go lacks, such as char16_t; " + typeAdvice}
	}
	align, plain := numbersOf(answer)
	t, problem := r.read(answer[1].Type.(*dwarf.PtrType).Type)
	switch {
	case plain == 0 && t.IsStruct():
		problem = "is no plain struct, as C has them; remove its destructor, its own copying and moving, virtual functions, base and private fields"
	case problem == "" && align > t.align():
		problem = fmt.Sprintf("is aligned to %d bytes, and Go would align it to %d; remove the attribute, or use an array of numbers for a vector", align, t.align())
	}
	return Fact{t, problem}
}

func readDWARF(object []byte) (*dwarf.Data, error) {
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
	return file.DWARF()
}

func structsByName(data *dwarf.Data) map[string]dwarf.Offset {
	structs := map[string]dwarf.Offset{}
	entries := data.Reader()
	for e, _ := entries.Next(); e != nil; e, _ = entries.Next() {
		if name, ok := e.Val(dwarf.AttrName).(string); ok && e.Tag == dwarf.TagStructType {
			structs[name] = e.Offset
		}
	}
	return structs
}
