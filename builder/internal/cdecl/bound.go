package cdecl

import (
	"go/ast"
	"go/parser"
	"math"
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
		if e.X != nil && e.Y != nil && slices.Contains([]string{"+", "-", "*", "/"}, e.Op) {
			return e
		}
	}
	return nil
}

// Eval returns e for the given values of the parameters, or a negative number if
// any step is negative, overflows or divides by zero.
func (e *Expr) Eval(params []int) int {
	switch e.Op {
	case OpNumber:
		return e.Value
	case OpParam:
		return params[e.Value]
	}
	switch x, y := e.X.Eval(params), e.Y.Eval(params); {
	case x < 0 || y < 0:
	case e.Op == "+":
		return x + y // an overflow is negative
	case e.Op == "-":
		return x - y
	case e.Op == "*" && (y == 0 || x <= math.MaxInt/y):
		return x * y
	case e.Op == "/" && y > 0:
		return x / y
	}
	return -1
}
