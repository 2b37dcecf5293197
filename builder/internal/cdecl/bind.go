package cdecl

import (
	"slices"
	"strconv"
	"strings"
)

// goTypes has the C types that can cross to Go.
var goTypes = map[string]string{
	"float": "float32", "double": "float64", "size_t": "int",
	"int8_t": "int8", "int16_t": "int16", "int32_t": "int32", "int64_t": "int64",
	"uint8_t": "uint8", "uint16_t": "uint16", "uint32_t": "uint32", "uint64_t": "uint64",
}

const typeAdvice = "use float, double, size_t or a fixed-width integer such as int32_t"

var isQualifier = isWord("const", "volatile", "restrict", "__restrict", "__restrict__", "register", "extern")

func isSpecifier(word string) bool {
	return goTypes[word] != "" || slices.Contains([]string{"void", "const", "extern", "static", "inline"}, word)
}

// A Type is a C type that Go has too, or "void".
type Type string

// Go returns Go's name for t, which is empty for void.
func (t Type) Go() string { return goTypes[string(t)] }

// A Number is how a value is held in a register.
type Number struct {
	Size          int
	Float, Signed bool
}

// Number describes t. Its Size is 0 for void.
func (t Type) Number() Number {
	name := t.Go()
	bits, _ := strconv.Atoi(strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz"))
	if name == "int" {
		bits = 64
	}
	return Number{bits / 8, strings.HasPrefix(name, "float"), strings.HasPrefix(name, "int")}
}

// A Func is a C function that Go can call safely.
type Func struct {
	Decl
	Result Type
	Params []Param
}

// A Param is a number or an array of numbers.
type Param struct {
	Name  string
	Type  Type
	Const bool
	Bound *Expr // nil for a number
	// LengthOf is the index of the slice that gives this size_t its value, or 0
	// if the caller does. An array never comes first if a parameter bounds it.
	LengthOf int
}

// GoType returns the type of p in Go.
func (p Param) GoType() string {
	if p.Bound != nil {
		return "[]" + p.Type.Go()
	}
	return p.Type.Go()
}

// Args returns the parameters that a Go caller passes.
func (f Func) Args() []Param {
	return slices.DeleteFunc(slices.Clone(f.Params), func(p Param) bool { return p.LengthOf > 0 })
}

// GoType returns the type of f in Go, as package reflect spells it.
func (f Func) GoType() string {
	var types []string
	for _, p := range f.Args() {
		types = append(types, p.GoType())
	}
	return strings.TrimSpace("func(" + strings.Join(types, ", ") + ") " + f.Result.Go())
}

// sameCall reports whether f and g have the same types and bounds, whatever their names.
func (f Func) sameCall(g Func) bool {
	return f.Result == g.Result && slices.EqualFunc(f.Params, g.Params, func(p, q Param) bool {
		return p.Type == q.Type && p.Const == q.Const && p.Bound.equal(q.Bound)
	})
}

// Bind returns d's signature, or an *[Error] that says what to write instead.
func (d Decl) Bind() (Func, error) {
	f := Func{Decl: d}
	if d.problem != "" {
		return f, d.Errorf("%s", d.problem)
	}
	open := nameEnd(d.tokens)
	head, list := d.tokens[:open-1], d.tokens[open+1:len(d.tokens)-1]
	if slices.ContainsFunc(head, isWord("static", "inline")) {
		return f, d.Errorf("%s: an exported function cannot be static or inline; remove the word", d.Name)
	}
	if f.Result = typeOf(head); f.Result != "void" && f.Result.Go() == "" {
		return f, d.Errorf("%s: cannot return %s; return void, or %s", d.Name, f.Result, typeAdvice)
	}
	if spell(list) == "void" {
		return f, nil
	}
	for len(list) > 0 {
		end := slices.IndexFunc(list, isWord(","))
		if end < 0 {
			end = len(list)
		}
		if problem := f.addParam(list[:end]); problem != "" {
			return f, Position{d.Path, list[0].line}.Errorf("%s: parameter `%s` %s", d.Name, spell(list[:end]), problem)
		}
		list = list[min(end+1, len(list)):]
	}
	return f, nil
}

func typeOf(tokens []token) Type {
	return Type(spell(slices.DeleteFunc(slices.Clone(tokens), isQualifier)))
}

// addParam returns what is wrong with a parameter, if anything.
func (f *Func) addParam(tokens []token) (problem string) {
	open := slices.IndexFunc(tokens, isWord("["))
	if open < 0 {
		open = len(tokens)
	}
	head, brackets := tokens[:open], tokens[open:]
	switch {
	case slices.ContainsFunc(head, isWord("*")):
		return "is a pointer, which has no length; write an array with a bound, as in (size_t n, const float x[n])"
	case len(head) < 2 || head[len(head)-1].kind != word:
		return "needs a type and a name; " + typeAdvice
	}
	p := Param{Name: head[len(head)-1].text, Type: typeOf(head[:len(head)-1]), Const: slices.ContainsFunc(head, isWord("const"))}
	if p.Type.Go() == "" {
		return "has a type that cannot be bound; " + typeAdvice
	}
	for len(brackets) > 0 { // a[rows][cols] is a[rows * cols]
		end := closer(brackets)
		if brackets[0].text != "[" || end == len(brackets) {
			return "is not a number or an array"
		}
		inside := slices.DeleteFunc(slices.Clone(brackets[1:end]), func(t token) bool { return isQualifier(t) || t.text == "static" })
		bound := parseBound(inside, f.Params)
		if bound == nil {
			return "needs a bound made of earlier integer parameters, integer literals and + - * / ( ), as in (size_t n, float x[2 * n])"
		}
		if p.Bound != nil {
			bound = &Expr{Op: "*", X: p.Bound, Y: bound, Text: "(" + p.Bound.Text + ") * (" + bound.Text + ")"}
		}
		p.Bound, brackets = bound, brackets[end+1:]
	}
	if p.Bound != nil && p.Bound.Op == OpParam {
		if size := &f.Params[p.Bound.Value]; size.Type == "size_t" && size.LengthOf == 0 {
			size.LengthOf = len(f.Params)
		}
	}
	f.Params = append(f.Params, p)
	return ""
}
