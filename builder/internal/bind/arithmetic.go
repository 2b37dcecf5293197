package bind

import (
	"reflect"
	"slices"
	"strings"
)

// An Integer is one of the types in which C computes. Two operands meet in the greater of theirs.
type Integer int

const (
	cInt32 Integer = iota
	cUint32
	cInt64
	cUint64
)

func (t Integer) isUnsigned() bool { return t == cUint32 || t == cUint64 }

func (t Integer) String() string { return [...]string{"int32_t", "uint32_t", "int64_t", "uint64_t"}[t] }

// suffix makes a literal of type t.
func (t Integer) suffix() string { return [...]string{"", "u", "ll", "ull"}[t] }

func literalType(spelling string) Integer {
	t := cInt32
	if strings.ContainsAny(spelling, "lL") {
		t = cInt64
	}
	if strings.ContainsAny(spelling, "uU") {
		t++
	}
	return t
}

// promoted returns the type in which C computes with a parameter of type t.
func promoted(t Type) Integer {
	switch t.Kind {
	case reflect.Int, reflect.Uint64: // the first is size_t
		return cUint64
	case reflect.Int64:
		return cInt64
	case reflect.Uint32:
		return cUint32
	}
	return cInt32
}

// A bound is computed on whole numbers, so that an overflow shows. One that goes below zero in an
// unsigned type stays negative, since sums and products come to C's value all the same. Only to be
// divided, shifted right or widened does it become the huge number that it is in C.

// binary returns x op y, with C's conversions.
func binary(op string, x, y *Expr) *Expr {
	e := &Expr{Op: op, Type: x.Type, X: x, Y: y}
	isShift := op == "<<" || op == ">>"
	if !isShift {
		e.Type = max(x.Type, y.Type)
		e.X, e.Y = x.convertedTo(e.Type), y.convertedTo(e.Type)
	}
	if e.Type == cUint32 && slices.Contains([]string{"/", "%", ">>"}, op) {
		e.X, e.Y = e.X.wrapped(), e.Y.wrapped()
	}
	return e
}

func (e *Expr) convertedTo(t Integer) *Expr {
	if e.Type == cUint32 && t > cUint32 {
		return e.wrapped()
	}
	return e
}

// wrapped returns e as a uint32_t has it.
func (e *Expr) wrapped() *Expr {
	if e.Op == OpNumber || e.Op == OpParam && e.Type == cUint32 {
		return e
	}
	return &Expr{Op: opWrap, Type: e.Type, X: e}
}

// An operator is a function of [Checks], and its name.
type operator struct {
	name  string
	apply func(x, y int) int
}

var operators = map[string]operator{
	"+":  {"simdopAdd", simdopAdd},
	"-":  {"simdopSub", simdopSub},
	"*":  {"simdopMul", simdopMul},
	"/":  {"simdopDiv", simdopDiv},
	"%":  {"simdopRem", simdopRem},
	"<<": {"simdopShl", simdopShl},
	">>": {"simdopShr", simdopShr},
}

var unsignedOperators = map[string]operator{
	"*":  {"simdopMulUnsigned", simdopMulUnsigned},
	"/":  {"simdopDivUnsigned", simdopDivUnsigned},
	"%":  {"simdopRemUnsigned", simdopRemUnsigned},
	">>": {"simdopShrUnsigned", simdopShrUnsigned},
}

func (e *Expr) operator() operator {
	if o, ok := unsignedOperators[e.Op]; ok && e.Type.isUnsigned() {
		return o
	}
	return operators[e.Op]
}
