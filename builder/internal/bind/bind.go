package bind

import (
	"cmp"
	"slices"
	"strings"
)

// A Func is a C function that Go can call safely.
type Func struct {
	Decl
	Result Type
	Params []Param

	NoEscape bool // it is marked SIMDOP_NOESCAPE
	Stack    int  // the bytes of its SIMDOP_STACK, or 0 if it has none
	IsLong   bool // it is marked SIMDOP_LONG_FROM
	LongFrom int  // the bytes of that
}

// A Param is a number, or an array of numbers or of structs.
type Param struct {
	Name  string
	Type  Type
	Const bool
	Bound *Expr // nil for a number

	AtLeast  bool // the array may be longer than its bound
	IsString bool // the array is a string in Go

	// LengthOf is the index of the slice that gives this size_t its value, or 0
	// if the caller does. An array never comes first if a parameter bounds it.
	LengthOf int
}

// IsSize reports whether p is a size_t, which cannot be negative.
func (p *Param) IsSize() bool { return p.Bound == nil && p.Type.C == "size_t" }

// GoType returns the type of p in Go.
func (p Param) GoType() string {
	if p.IsString {
		return "string"
	}
	if p.Bound != nil {
		return "[]" + p.Type.Go
	}
	return p.Type.Go
}

// Args returns the parameters that a Go caller passes.
func (f Func) Args() []Param {
	return slices.DeleteFunc(slices.Clone(f.Params), func(p Param) bool { return p.LengthOf > 0 })
}

// GoType returns the type of f in Go.
func (f Func) GoType() string {
	var types []string
	for _, p := range f.Args() {
		types = append(types, p.GoType())
	}
	return strings.TrimSpace("func(" + strings.Join(types, ", ") + ") " + f.Result.Go)
}

// Walk calls visit for each type in f, a struct after those of its fields.
func (f Func) Walk(visit func(Type)) {
	f.Result.Walk(visit)
	for _, p := range f.Params {
		p.Type.Walk(visit)
	}
}

// Prototype spells f with no name but those of <stdint.h> and of its structs, which spellType gives.
func (f Func) Prototype(spellType func(Type) string) string {
	params := slices.Clone(f.Params)
	// A parameter with a typedef's name would hide it from the later ones.
	RenameParams(params, func(i int, name string) bool {
		return slices.ContainsFunc(params[i+1:], func(p Param) bool { return spellType(p.Type) == name })
	})
	list := []string{"void"}
	for i, p := range params {
		text := spellType(p.Type) + " " + p.Name
		if p.Const {
			text = "const " + text
		}
		if p.AtLeast {
			text += "[static " + p.Bound.c(params) + "]"
		} else if p.Bound != nil {
			text += "[" + p.Bound.c(params) + "]"
		}
		list = append(list[:i], text)
	}
	return spellType(f.Result) + " " + f.Name + "(" + strings.Join(list, ", ") + ")"
}

// RenameParams adds underscores to each parameter's name until it is neither reserved nor an earlier one's.
func RenameParams(params []Param, reserved func(i int, name string) bool) {
	taken := map[string]bool{}
	for i := range params {
		p := &params[i]
		for taken[p.Name] || reserved(i, p.Name) {
			p.Name += "_"
		}
		taken[p.Name] = true
	}
}

// sameCall reports whether f and g have the same types and bounds, whatever their names.
func (f Func) sameCall(g Func) bool {
	return f.Result.Equal(g.Result) && slices.EqualFunc(f.Params, g.Params, func(p, q Param) bool {
		return p.Type.Equal(q.Type) && p.Const == q.Const && p.AtLeast == q.AtLeast && p.IsString == q.IsString && p.Bound.equal(q.Bound)
	})
}

// Bind returns d's signature, or an *[Error] that says what to write instead.
func (d Decl) Bind() (Func, error) { return (&binder{Decl: d}).bind() }

// signature is [Decl.Bind] with no regard to marks.
func (d Decl) signature() (Func, error) {
	d.marks = nil
	return d.Bind()
}

// A binder reads one prototype. With a probe, it notes what it would need facts for.
type binder struct {
	Decl
	probe  *Probe
	params []Param
}

func (b *binder) bind() (Func, error) {
	f := Func{Decl: b.Decl}
	if b.problem != "" && b.Name != "" {
		return f, b.Errorf("%s: %s", b.Name, b.problem)
	}
	if b.problem != "" {
		return f, b.Errorf("%s", b.problem)
	}
	open := nameEnd(b.tokens)
	head, list := b.tokens[:open-1], b.tokens[open+1:len(b.tokens)-1]
	if slices.ContainsFunc(head, isWord("static", "inline", "constexpr")) {
		return f, b.Errorf("%s: an exported function cannot be static, inline or constexpr; remove the word", b.Name)
	}
	problem := b.bindMarks(&f)
	if problem != "" {
		return f, b.Errorf("%s: %s", b.Name, problem)
	}
	f.Result, problem = b.typeOf(head)
	problem = cmp.Or(problem, resultProblem(f.Result))
	if problem != "" {
		return f, b.Errorf("%s: cannot return %s: it %s", b.Name, spell(head), problem)
	}
	for len(list) > 0 && spell(list) != "void" {
		end := len(list)
		if commas := outermost(list, isWord(",")); len(commas) > 0 {
			end = commas[0]
		}
		if problem := b.addParam(list[:end]); problem != "" {
			written := strings.ReplaceAll(spell(list[:end]), "const simdop_string_char_", "SIMDOP_STRING")
			return f, Position{b.Path, list[0].line}.Errorf("%s: parameter `%s` %s", b.Name, written, problem)
		}
		list = list[min(end+1, len(list)):]
	}
	f.Params = b.params
	return f, nil
}

// outermost returns the indices of the tokens that match and are within no brackets.
func outermost(tokens []token, match func(token) bool) (found []int) {
	for i := 0; i < len(tokens); i += 1 + closer(tokens[i:]) {
		if match(tokens[i]) {
			found = append(found, i)
		}
	}
	return found
}

// inCXX follows advice that has a bound.
const inCXX = ", with SIMDOP_LEN( ) around the bound in C++"

var isQualifier = isWord("const", "volatile", "restrict", "__restrict", "__restrict__", "register", "extern")

func (b *binder) typeOf(tokens []token) (t Type, problem string) {
	if slices.ContainsFunc(tokens, isWord("*")) {
		return t, "is a pointer, which has no length; write an array with a bound, as in (size_t n, const float x[n])" + inCXX
	}
	if slices.ContainsFunc(tokens, isWord("&")) {
		return t, "is a reference; pass a number by value, and else an array, as in x[1]"
	}
	if slices.ContainsFunc(tokens, isWord("<")) {
		return t, "is a template's instance; give it a name with using"
	}
	spelling := spell(slices.DeleteFunc(slices.Clone(tokens), isQualifier))
	if t, problem, ok := basicType(spelling); ok {
		return t, problem
	}
	if b.Facts != nil {
		if fact, ok := b.Facts.Types[spelling]; ok {
			return fact.Type, fact.Problem
		}
	}
	if spelling == "" || slices.ContainsFunc(tokens, func(t token) bool { return t.kind != word || t.text == "auto" }) {
		return t, "has a type with no plain name; give it a typedef, or " + typeAdvice
	}
	if b.probe == nil {
		return t, "has a type that takes a C compiler to understand; install one, or " + typeAdvice
	}
	b.probe.add(question{spelling: spelling, isType: true, askedBy: b.Decl})
	return named["int32_t"], "" // to go on with
}

// addParam returns what is wrong with a parameter, if anything.
func (b *binder) addParam(tokens []token) (problem string) {
	open := slices.IndexFunc(tokens, isWord("["))
	if open < 0 {
		open = len(tokens)
	}
	head, brackets := tokens[:open], tokens[open:]
	if slices.ContainsFunc(head, isWord("*")) {
		_, problem = b.typeOf(head)
		return problem
	}
	if slices.ContainsFunc(head, isWord("=")) {
		return "has a default value, which Go lacks; remove it"
	}
	if len(head) < 2 || head[len(head)-1].kind != word || slices.Contains(integerWords, head[len(head)-1].text) {
		return "needs a type and a name; " + typeAdvice
	}
	p := Param{Name: head[len(head)-1].text, Const: slices.ContainsFunc(head, isWord("const"))}
	typeWords := head[:len(head)-1]
	if slices.ContainsFunc(typeWords, isStringWord) {
		p.IsString, p.Const = true, true
		typeWords = stringAsChar(typeWords)
	}
	p.Type, problem = b.typeOf(typeWords)
	switch {
	case problem != "":
		return problem
	case p.IsString && (len(brackets) == 0 || p.Type.C != "char"):
		return "is no string with a length; write (size_t n, SIMDOP_STRING " + p.Name + "[n])" + inCXX
	case p.Type.Size == 0:
		return "has a type that cannot be bound; " + typeAdvice
	case p.Type.IsStruct() && len(brackets) == 0:
		return "is a struct, which is bound only as an array's element; write " + p.Name + "[1] for one"
	}
	for len(brackets) > 0 { // a[rows][cols] is a[rows * cols]
		end := closer(brackets)
		if brackets[0].text != "[" || end == len(brackets) {
			return "is not a number or an array"
		}
		inside, atLeast := boundIn(brackets[1:end])
		p.AtLeast = p.AtLeast || atLeast
		bound := b.bound(inside)
		if bound == nil {
			return "needs a bound made of earlier integer parameters, constants, + - * / % << >> ( ) and flag ? a : b, as in (size_t n, float x[2 * n])" +
				inCXX + "; a constant that is no literal takes a C compiler"
		}
		for bound.Op == opCast { // x[(size_t)n] too takes n from the slice
			bound = bound.X
		}
		bound.Text = spell(inside)
		if p.Bound != nil {
			text := "(" + p.Bound.Text + ") * (" + bound.Text + ")"
			bound = &Expr{Op: "*", Type: cUint64, X: p.Bound, Y: bound, Text: text}
		}
		p.Bound, brackets = bound, brackets[end+1:]
	}
	if p.Bound != nil && p.Bound.Op == OpParam {
		// A size is the length of the first slice with an exact bound, or else of the first.
		size := &b.params[p.Bound.Value]
		if size.IsSize() && (size.LengthOf == 0 || b.params[size.LengthOf].AtLeast && !p.AtLeast) {
			size.LengthOf = len(b.params)
		}
	}
	b.params = append(b.params, p)
	return ""
}

// boundIn takes a bound out of what stands between an array's brackets, and reports whether it is a minimum.
func boundIn(tokens []token) (bound []token, atLeast bool) {
	atLeast = slices.ContainsFunc(tokens, isWord("static"))
	bound = slices.DeleteFunc(slices.Clone(tokens), func(t token) bool { return isQualifier(t) || t.text == "static" })
	return bound, atLeast
}
