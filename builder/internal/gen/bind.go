package gen

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/simdop/simdop/builder/internal/cdecl"
)

// A function is an export, with names that Go allows. Its methods spell the
// parts of the templates.
type function struct {
	cdecl.Func
	GoName string
}

func (p *Package) bind(exports []cdecl.Decl) error {
	p.Funcs, p.Structs = nil, nil
	if len(exports) == 0 {
		return fmt.Errorf("%s exports nothing; include <simdop/op.h> and mark a function with SIMDOP_EXPORT", strings.Join(p.Sources, ", "))
	}
	for _, d := range exports {
		bound, err := d.Bind()
		if err != nil {
			return err
		}
		f := function{bound, cdecl.GoName(d.Name)}
		other := slices.IndexFunc(p.Funcs, func(g function) bool { return g.GoName == f.GoName })
		switch {
		case other >= 0 && p.Funcs[other].Name == f.Name:
			return d.Errorf("%s has another prototype at %v, or one with other types or bounds on another target; give all targets the same one", f.Name, p.Funcs[other].Position)
		case other >= 0:
			return d.Errorf("%s and %s would both be %s in Go; rename one", p.Funcs[other].Name, f.Name, f.GoName)
		case f.GoName == "Target" || f.GoName == "C" || !cdecl.IsExportable(f.GoName):
			return d.Errorf("%s would be %q in Go, which the package cannot export; rename it", f.Name, f.GoName)
		}
		f.nameParams()
		p.Funcs = append(p.Funcs, f)
	}
	return p.collectStructs()
}

// collectStructs lists the functions' structs, and refuses a name that is taken.
func (p *Package) collectStructs() (err error) {
	for _, f := range p.Funcs {
		f.Walk(func(t cdecl.Type) {
			i := slices.IndexFunc(p.Structs, func(u cdecl.Type) bool { return u.Go == t.Go })
			switch {
			case !t.IsStruct() || i >= 0 && p.Structs[i].C == t.C && p.Structs[i].Equal(t):
			case i >= 0 || t.Go == "Target" || t.Go == "C" || slices.ContainsFunc(p.Funcs, func(g function) bool { return g.GoName == t.Go }):
				err = cmp.Or(err, f.Errorf("%s: the struct %s would be %s in Go, and so would something else; rename one", f.Name, t.C, t.Go))
			default:
				p.Structs = append(p.Structs, t)
			}
		})
	}
	return err
}

// nameParams gives f's parameters names that Go allows, and that hide nothing from its body.
func (f function) nameParams() {
	for i, p := range f.Params {
		f.Params[i].Name = notInGoName.ReplaceAllString(p.Name, "_")
	}
	used := []string{"_", "C", "unsafe", f.Twin()}
	f.Walk(func(t cdecl.Type) { used = append(used, t.Go) })
	cdecl.RenameParams(f.Params, func(_ int, name string) bool {
		return token.IsKeyword(name) || types.Universe.Lookup(name) != nil || slices.Contains(used, name) || generatedName.MatchString(name)
	})
}

var (
	notInGoName = regexp.MustCompile(`^\p{Nd}|[^\pL\p{Nd}_]`)
	// The names that simdop and cgo make up. None ends in an underscore.
	generatedName = regexp.MustCompile(`^(simdop|_cgo|_C).*[^_]$`)
)

// Twin is the Go function that stands in where the C does not run.
func (f function) Twin() string {
	letters := []rune(f.GoName)
	return string(unicode.ToLower(letters[0])) + string(letters[1:]) + "Go"
}

// Comment is the C comment as a doc comment.
func (f function) Comment() string {
	text := strings.ReplaceAll(strings.ToValidUTF8(f.Doc, "\ufffd"), "\ufeff", "")
	if first := strings.IndexFunc(text+" ", unicode.IsSpace); strings.TrimRight(text[:first], ":") == f.Name {
		text = f.GoName + text[len(f.Name):]
	} else if text == "" {
		text = f.GoName + " calls the C function " + f.Name + "."
	}
	var lengths []string
	for _, p := range f.Params {
		if p.AtLeast {
			lengths = append(lengths, p.Name+"[at least "+p.Bound.Text+"]")
		} else if p.Bound != nil {
			lengths = append(lengths, p.Name+"["+p.Bound.Text+"]")
		}
	}
	if lengths != nil {
		text += "\n\nIt panics unless the slices have the lengths " + strings.Join(lengths, ", ") + "."
	}
	// Wherever a line of a comment starts with +build, gofmt makes it a build constraint.
	return "// " + strings.ReplaceAll(constraint.ReplaceAllString(text, `$1"+build"`), "\n", "\n// ")
}

var constraint = regexp.MustCompile(`(?m)^([^\pL\pN\n]*)\+build\b`)

func list(params []cdecl.Param, spell func(int, cdecl.Param) string) string {
	parts := make([]string, len(params))
	for i, p := range params {
		parts[i] = spell(i, p)
	}
	return strings.Join(parts, ", ")
}

// Signature declares params and f's result, with neighbours of one type joined.
func (f function) Signature(params []cdecl.Param) string {
	return "(" + list(params, func(i int, p cdecl.Param) string {
		if i+1 < len(params) && params[i+1].GoType() == p.GoType() {
			return p.Name
		}
		return p.Name + " " + p.GoType()
	}) + ") " + f.Result.Go
}

// Names passes params on.
func (function) Names(params []cdecl.Param) string {
	return list(params, func(_ int, p cdecl.Param) string { return p.Name })
}

// Return starts the statement that calls f.
func (f function) Return() string {
	if f.Result.Size == 0 {
		return ""
	}
	return "return "
}

// Checks are the statements that come before the call.
func (f function) Checks(pkg string) (lines []string) {
	caller := strconv.Quote(pkg + "." + f.GoName)
	for i, p := range f.Params {
		switch {
		case p.LengthOf > 0:
			lines = append(lines, fmt.Sprintf("%s := len(%s)", p.Name, f.Params[p.LengthOf].Name))
		case p.IsSize():
			lines = append(lines, fmt.Sprintf("simdopCheckSize(%s, %q, %[2]s)", caller, p.Name))
		case p.Bound == nil:
		case p.Bound.Op != cdecl.OpParam || f.Params[p.Bound.Value].LengthOf != i:
			check := "simdopCheckLen"
			if p.AtLeast {
				check = "simdopCheckMinLen"
			}
			lines = append(lines, check+fmt.Sprintf("(%s, %q, len(%[2]s), %q, %s)", caller, p.Name, p.Bound.Text, p.Bound.Go(f.Params)))
		}
	}
	return lines
}

// firstElement spells a pointer to the start of an array.
func firstElement(p cdecl.Param) string {
	if p.IsString {
		return "unsafe.StringData(" + p.Name + ")"
	}
	return "unsafe.SliceData(" + p.Name + ")"
}

// CgoArgs converts each parameter for C, after a comma.
func (f function) CgoArgs() (args string) {
	for _, p := range f.Params {
		if p.Bound == nil {
			args += fmt.Sprintf(", C.%s(%s)", p.Type, p.Name)
		} else if p.Type.IsStruct() {
			args += fmt.Sprintf(", unsafe.Pointer(%s)", firstElement(p))
		} else {
			args += fmt.Sprintf(", (*C.%s)(unsafe.Pointer(%s))", p.Type, firstElement(p))
		}
	}
	return args
}

// CParams declares the parameters in C, as a0, a1 and so on.
func (f function) CParams() string {
	return list(f.Params, func(i int, p cdecl.Param) string {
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
func cFields(t cdecl.Type) string {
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
	return list(f.Params, func(i int, _ cdecl.Param) string { return fmt.Sprint("a", i) })
}
