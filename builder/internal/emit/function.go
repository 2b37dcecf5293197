package emit

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/simdop/simdop/builder/internal/bind"
)

// A Function is an export, with names that Go allows. Its methods spell the
// parts of the templates.
type Function struct {
	bind.Func
	GoName  string
	Globals []string // the variables of C's that it may write
}

// nameParams gives f's parameters names that Go allows, and that hide nothing from its body.
func (f Function) nameParams() {
	for i, p := range f.Params {
		f.Params[i].Name = notInGoName.ReplaceAllString(p.Name, "_")
	}
	used := []string{"_", "C", "unsafe", f.Twin()}
	f.Walk(func(t bind.Type) { used = append(used, t.Go) })
	bind.RenameParams(f.Params, func(_ int, name string) bool {
		return token.IsKeyword(name) || types.Universe.Lookup(name) != nil || slices.Contains(used, name) || generatedName.MatchString(name)
	})
}

var (
	notInGoName = regexp.MustCompile(`^\p{Nd}|[^\pL\p{Nd}_]`)
	// The names that simdop and cgo make up. None ends in an underscore.
	generatedName = regexp.MustCompile(`^(simdop|_cgo|_C).*[^_]$`)
)

// Twin is the Go function that stands in where the C does not run.
func (f Function) Twin() string {
	letters := []rune(f.GoName)
	return string(unicode.ToLower(letters[0])) + string(letters[1:]) + "Go"
}

// Comment is the C comment as a doc comment.
func (f Function) Comment() string {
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
	if f.Globals != nil {
		text += "\n\nAll goroutines share the C globals that it reaches: " + strings.Join(f.Globals, ", ") + "."
	}
	// Wherever a line of a comment starts with +build, gofmt makes it a build constraint.
	return "// " + strings.ReplaceAll(constraint.ReplaceAllString(text, `$1"+build"`), "\n", "\n// ")
}

var constraint = regexp.MustCompile(`(?m)^([^\pL\pN\n]*)\+build\b`)

// List spells each of params, with commas between.
func List(params []bind.Param, spell func(int, bind.Param) string) string {
	parts := make([]string, len(params))
	for i, p := range params {
		parts[i] = spell(i, p)
	}
	return strings.Join(parts, ", ")
}

// Signature declares params and f's result, with neighbours of one type joined.
func (f Function) Signature(params []bind.Param) string {
	return "(" + List(params, func(i int, p bind.Param) string {
		if i+1 < len(params) && params[i+1].GoType() == p.GoType() {
			return p.Name
		}
		return p.Name + " " + p.GoType()
	}) + ") " + f.Result.Go
}

// Names passes params on.
func (Function) Names(params []bind.Param) string {
	return List(params, func(_ int, p bind.Param) string { return p.Name })
}

// Return starts the statement that calls f.
func (f Function) Return() string {
	if f.Result.Size == 0 {
		return ""
	}
	return "return "
}

// Checks are the statements that come before the call.
func (f Function) Checks(pkg string) (lines []string) {
	caller := strconv.Quote(pkg + "." + f.GoName)
	for i, p := range f.Params {
		switch {
		case p.LengthOf > 0:
			lines = append(lines, fmt.Sprintf("%s := len(%s)", p.Name, f.Params[p.LengthOf].Name))
		case p.IsSize():
			lines = append(lines, fmt.Sprintf("simdopCheckSize(%s, %q, %[2]s)", caller, p.Name))
		case p.Bound == nil:
		case p.Bound.Op != bind.OpParam || f.Params[p.Bound.Value].LengthOf != i:
			check := "simdopCheckLen"
			if p.AtLeast {
				check = "simdopCheckMinLen"
			}
			lines = append(lines, check+fmt.Sprintf("(%s, %q, len(%[2]s), %q, %s)", caller, p.Name, p.Bound.Text, p.Bound.Go(f.Params)))
		}
	}
	return lines
}

// FirstElement spells a pointer to the start of an array.
func FirstElement(p bind.Param) string {
	if p.IsString {
		return "unsafe.StringData(" + p.Name + ")"
	}
	return "unsafe.SliceData(" + p.Name + ")"
}
