package bind

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
)

// The Ops that are no binary operators.
const (
	OpNumber = "number" // Value
	OpParam  = "param"  // the parameter whose index is Value
	opPick   = "?"      // X if the parameter whose index is Value is not zero, and else Y
	opCast   = "cast"   // X as a Type
	opWrap   = "wrap"   // X as a uint32_t has it, which C does not spell
)

// precedence has the binary operators, from those that bind least.
var precedence = [][]string{{"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}}

// An Expr is an array's bound, or a part of one.
type Expr struct {
	Op    string
	Type  Integer
	Value int
	X, Y  *Expr
	Text  string // as it was written; only of a whole bound
}

// bound returns nil for what is no bound. It takes apart only brackets, ?: and the operators in precedence.
// Any other operator must be within a constant, whose value the compiler gives.
func (b *binder) bound(tokens []token) *Expr {
	isParam := func(t token) bool { return b.paramNamed(t) >= 0 }
	switch {
	case len(tokens) == 0:
		return nil
	case !slices.ContainsFunc(tokens, isParam) && slices.ContainsFunc(tokens, func(t token) bool { return !isArithmetic(t) }):
		return b.constant(spell(tokens))
	case len(tokens) == 1 && isParam(tokens[0]):
		if i := b.paramNamed(tokens[0]); b.params[i].Bound == nil && b.params[i].Type.isInteger() {
			return &Expr{Op: OpParam, Type: promoted(b.params[i].Type), Value: i}
		}
		return nil
	case len(tokens) == 1:
		return b.constant(tokens[0].text)
	case tokens[0].text == "(" && closer(tokens) == len(tokens)-1:
		return b.bound(tokens[1 : len(tokens)-1])
	case len(outermost(tokens, isWord("?"))) > 0:
		return b.pick(tokens)
	case len(outermost(tokens, isOtherOperator)) > 0:
		return nil
	}
	for _, level := range precedence {
		if at := outermost(tokens, isWord(level...)); len(at) > 0 {
			last := at[len(at)-1]
			x, y := b.bound(tokens[:last]), b.bound(tokens[last+1:])
			if x != nil && y != nil {
				return binary(tokens[last].text, x, y)
			}
			if !slices.ContainsFunc(tokens, isParam) {
				return b.constant(spell(tokens)) // as -1 + 3
			}
			return nil
		}
	}
	return b.cast(tokens)
}

// casts are those that a bound may have, since they change no length.
var casts = map[string]Integer{"(size_t)": cUint64, "(uint64_t)": cUint64, "(int64_t)": cInt64}

func (b *binder) cast(tokens []token) *Expr {
	const castTokens = 3
	t, isCast := casts[spell(tokens[:min(castTokens, len(tokens))])]
	if !isCast {
		return nil
	}
	x := b.bound(tokens[castTokens:])
	if x == nil {
		return nil
	}
	return &Expr{Op: opCast, Type: t, X: x.convertedTo(t)}
}

// pick reads flag ? a : b, where flag is an integer or bool parameter.
func (b *binder) pick(tokens []token) *Expr {
	marks := outermost(tokens, isWord("?", ":"))
	condition := slices.DeleteFunc(slices.Clone(tokens[:marks[0]]), isWord("(", ")"))
	if len(condition) != 1 {
		return nil
	}
	flag := b.paramNamed(condition[0])
	if flag < 0 || b.params[flag].Bound != nil || b.params[flag].Type.IsFloat() {
		return nil
	}
	open := 0 // each ? that has not met its : yet
	for _, at := range marks {
		if tokens[at].text == "?" {
			open++
			continue
		}
		open--
		if open == 0 {
			x, y := b.bound(tokens[marks[0]+1:at]), b.bound(tokens[at+1:])
			if x == nil || y == nil {
				return nil
			}
			t := max(x.Type, y.Type)
			return &Expr{Op: opPick, Type: t, Value: flag, X: x.convertedTo(t), Y: y.convertedTo(t)}
		}
	}
	return nil
}

func isOtherOperator(t token) bool {
	_, isKnown := operators[t.text]
	return t.kind == mark && !isKnown && !isArithmetic(t)
}

func (b *binder) paramNamed(t token) int {
	return slices.IndexFunc(b.params, func(p Param) bool { return p.Name == t.text })
}

// isArithmetic reports whether t may be in a constant that needs no compiler.
func isArithmetic(t token) bool {
	return t.kind == mark && strings.Contains("+-*/()", t.text) || t.text[0] >= '0' && t.text[0] <= '9'
}

func (b *binder) constant(spelling string) *Expr {
	if v, err := strconv.ParseUint(strings.TrimRight(spelling, "uUlL"), 0, 31); err == nil {
		return &Expr{Op: OpNumber, Type: literalType(spelling), Value: int(v)}
	}
	if b.probe != nil {
		b.probe.add(question{spelling: spelling, askedBy: b.Decl})
		return &Expr{Op: OpNumber}
	}
	if b.Facts != nil {
		if v, ok := b.Facts.Constants[spelling]; ok && v >= 0 {
			return &Expr{Op: OpNumber, Type: b.Facts.ConstantTypes[spelling], Value: v}
		}
	}
	return nil
}

// c spells e in C.
func (e *Expr) c(params []Param) string {
	switch e.Op {
	case OpNumber:
		return strconv.Itoa(e.Value) + e.Type.suffix()
	case OpParam:
		return params[e.Value].Name
	case opCast:
		return "(" + e.Type.String() + ")" + e.X.c(params)
	case opWrap:
		return e.X.c(params)
	case opPick:
		return "(" + params[e.Value].Name + " ? " + e.X.c(params) + " : " + e.Y.c(params) + ")"
	}
	return "(" + e.X.c(params) + " " + e.Op + " " + e.Y.c(params) + ")"
}

func (e *Expr) equal(f *Expr) bool {
	if e == nil || f == nil {
		return e == f
	}
	sameSign := e.Op == OpNumber || e.Type.isUnsigned() == f.Type.isUnsigned()
	return e.Op == f.Op && sameSign && e.Value == f.Value && e.X.equal(f.X) && e.Y.equal(f.Y)
}

// Checks is the Go source of the checks on sizes and lengths, from its imports on.
// A generated package has a copy, so that it fails as [Func.Check] does.
func Checks() string { return checks[strings.Index(checks, "import"):] }

//go:embed checks.go
var checks string

// Check panics unless sizes, which has each integer or bool parameter's value and each
// array's length, keeps to f's bounds.
func (f *Func) Check(sizes []int) {
	for i := range f.Params {
		p := &f.Params[i]
		switch {
		case p.AtLeast:
			simdopCheckMinLen(f.Name, p.Name, sizes[i], p.Bound.Text, p.Bound.eval(sizes))
		case p.Bound != nil:
			simdopCheckLen(f.Name, p.Name, sizes[i], p.Bound.Text, p.Bound.eval(sizes))
		case p.IsSize():
			simdopCheckSize(f.Name, p.Name, sizes[i])
		}
	}
}

func (e *Expr) eval(params []int) int {
	switch e.Op {
	case OpNumber:
		return e.Value
	case OpParam:
		if e.Type.isUnsigned() {
			return simdopInt(uint64(params[e.Value]))
		}
		return params[e.Value]
	case opCast:
		return e.X.eval(params)
	case opWrap:
		return simdopWrap32(e.X.eval(params))
	case opPick:
		return simdopPick(params[e.Value] != 0, e.X.eval(params), e.Y.eval(params))
	}
	return e.operator().apply(e.X.eval(params), e.Y.eval(params))
}

// Go spells e as calls of [Checks].
func (e *Expr) Go(params []Param) string {
	switch e.Op {
	case OpNumber:
		return strconv.Itoa(e.Value)
	case OpParam:
		if params[e.Value].IsSize() {
			return params[e.Value].Name
		}
		return "simdopInt(" + params[e.Value].Name + ")"
	case opCast:
		return e.X.Go(params)
	case opWrap:
		return "simdopWrap32(" + e.X.Go(params) + ")"
	case opPick:
		condition := params[e.Value].Name
		if params[e.Value].Type.isInteger() {
			condition += " != 0"
		}
		return "simdopPick(" + condition + ", " + e.X.Go(params) + ", " + e.Y.Go(params) + ")"
	}
	return e.operator().name + "(" + e.X.Go(params) + ", " + e.Y.Go(params) + ")"
}
