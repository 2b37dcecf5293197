package cdecl

import (
	_ "embed"
	"go/ast"
	"go/parser"
	"slices"
	"strconv"
	"strings"
)

// The Ops that are not + - * /.
const (
	OpNumber = "number" // Value
	OpParam  = "param"  // the parameter whose index is Value
)

// An Expr is an array's bound, or a part of one.
type Expr struct {
	Op    string
	Value int
	X, Y  *Expr
	Text  string // as it was written; only of a whole bound
}

// parseBound returns nil for what is no bound. The four operators bind in Go as
// they do in C, so Go's parser reads it, once each name is one that Go allows.
func parseBound(tokens []token, earlier []Param) *Expr {
	var text []string
	for _, t := range tokens {
		i := slices.IndexFunc(earlier, func(p Param) bool {
			return p.Name == t.text && p.Bound == nil && strings.Contains(p.Type.Go(), "int")
		})
		switch {
		case i >= 0:
			text = append(text, "p"+strconv.Itoa(i))
		case t.kind == mark || t.text[0] >= '0' && t.text[0] <= '9':
			text = append(text, strings.TrimRight(t.text, "uUlL"))
		default:
			return nil
		}
	}
	tree, err := parser.ParseExpr(strings.Join(text, " "))
	if err != nil {
		return nil
	}
	e := fromGo(tree)
	if e != nil {
		e.Text = spell(tokens)
	}
	return e
}

func fromGo(node ast.Expr) *Expr {
	switch n := node.(type) {
	case *ast.ParenExpr:
		return fromGo(n.X)
	case *ast.Ident:
		if i, err := strconv.Atoi(n.Name[1:]); err == nil {
			return &Expr{Op: OpParam, Value: i}
		}
	case *ast.BasicLit:
		if v, err := strconv.ParseInt(n.Value, 0, 32); err == nil {
			return &Expr{Op: OpNumber, Value: int(v)}
		}
	case *ast.BinaryExpr:
		e := &Expr{Op: n.Op.String(), X: fromGo(n.X), Y: fromGo(n.Y)}
		if e.X != nil && e.Y != nil && operators[e.Op].apply != nil {
			return e
		}
	}
	return nil
}

func (e *Expr) equal(f *Expr) bool {
	if e == nil || f == nil {
		return e == f
	}
	return e.Op == f.Op && e.Value == f.Value && e.X.equal(f.X) && e.Y.equal(f.Y)
}

// Checks is the Go source of the checks on sizes and lengths, from its imports on.
// A generated package has a copy, so that it fails as [Func.Check] does.
func Checks() string { return checks[strings.Index(checks, "import"):] }

//go:embed checks.go
var checks string

// Check panics unless sizes, which has each integer parameter's value and each
// array's length, keeps to f's bounds.
func (f *Func) Check(sizes []int) {
	for i, p := range f.Params {
		if p.Bound != nil {
			simdopCheckLen(f.Name, p.Name, sizes[i], p.Bound.Text, p.Bound.eval(sizes))
		} else if p.Type == "size_t" {
			simdopCheckSize(f.Name, p.Name, sizes[i])
		}
	}
}

func (e *Expr) eval(params []int) int {
	switch e.Op {
	case OpNumber:
		return e.Value
	case OpParam:
		return simdopInt(params[e.Value])
	}
	return operators[e.Op].apply(e.X.eval(params), e.Y.eval(params))
}

// Go spells e as calls of [Checks].
func (e *Expr) Go(params []Param) string {
	switch {
	case e.Op == OpNumber:
		return strconv.Itoa(e.Value)
	case e.Op != OpParam:
		return operators[e.Op].name + "(" + e.X.Go(params) + ", " + e.Y.Go(params) + ")"
	case params[e.Value].Type == "size_t":
		return params[e.Value].Name
	}
	return "simdopInt(" + params[e.Value].Name + ")"
}

var operators = map[string]struct {
	name  string
	apply func(x, y int) int
}{"+": {"simdopAdd", simdopAdd}, "-": {"simdopSub", simdopSub}, "*": {"simdopMul", simdopMul}, "/": {"simdopDiv", simdopDiv}}
