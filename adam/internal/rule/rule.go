// Package rule holds the update rules, one to a file. A rule declares its
// hyperparameters and its state, makes its coefficients, and gives its formula in Go.
//
// The order of a formula's operations is the contract that every target keeps. A
// conversion around a product keeps the compiler from fusing it with an addition,
// as it would on arm64 and under GOAMD64=v3.
package rule

import (
	"slices"
	"unsafe"
)

// All lists the rules.
var All = []*Rule{Adam, Lion, Adagrad, SGD}

// InPython lists those that the Python package has.
var InPython = append(slices.Clip(All), SparseAdam)

// None is the rule of a parameter that is saved and loaded, and never stepped.
var None = &Rule{}

// A Rule is one way to update weights from gradients.
type Rule struct {
	Name  string // as checkpoints spell it
	State []Array

	// Uncounted says that other libraries keep no step count for this rule.
	Uncounted bool

	// Hyperparameters has one entry for each field of the rule's public struct.
	Hyperparameters []Hyperparameter
	// Check, if not nil, refuses a combination of values that are each in range. Its errors, and those of Packs, are a *HyperError.
	Check func(*Hyper) error
	// Packs refuses the values that packed moments cannot serve. It is nil for a rule
	// with one moment.
	Packs func(*Hyper) error
	// GradShare, if not nil, gives the result of [Hyper.GradShare].
	GradShare func(*Hyper) float64

	F32 Formula[float32]
	F64 Formula[float64]
}

// A Role is which of a parameter's arrays one is.
type Role int

// The roles.
const (
	Grad Role = iota
	Value
	FirstMoment
	SecondMoment
	MaxSecondMoment
	Roles // their number
)

// An Array is a part of a rule's state, with one number for each weight.
type Array struct {
	Role   Role
	Suffix string // ends its name in a checkpoint, as in PyTorch

	// An optional array is used only while the hyperparameter named Option is not zero.
	// A step then has Flag set. Any other step leaves the array as it is.
	Flag   Flags
	Option string

	// StartsAsGrad says that the step which makes this optional first moment copies the
	// gradient. So to lack it is not the same as to have zeros.
	StartsAsGrad bool
}

// Key returns a's name in a parameter's state in PyTorch.
func (a Array) Key() string { return a.Suffix[1:] }

// UsedWith reports whether a step with the given flags needs a.
func (a *Array) UsedWith(flags Flags) bool { return flags&a.Flag == a.Flag }

// Flags choose the optional parts of a step. Each rule declares its own, from 1 up
// and below FirstFreeFlag, so the same bit means something else under another rule.
type Flags uint32

// FirstFreeFlag is the lowest flag that no rule may use.
const FirstFreeFlag Flags = 1 << 6

// Float is a type that arithmetic is done in.
type Float interface{ float32 | float64 }

// A Tile is the same few elements of each array, by role, in the type of the arithmetic.
// An array that the step does not use is nil.
type Tile[T Float] [Roles][]T

// A Formula is a rule in one type of arithmetic.
type Formula[T Float] struct {
	// Prepare makes the coefficients of step number count, from 1, on gradients
	// that count as multiplied by scale. c.Flags already has those of the optional arrays.
	Prepare func(c *Coefs[T], h *Hyper, count int64, scale float64)

	// Accumulate updates the state. Descend then updates the weights, from the state as it
	// was rounded and stored; it sees packed moments before their rounding. If Descend is
	// nil, Accumulate updates the weights too.
	Accumulate, Descend func(c *Coefs[T], t Tile[T])
}

// Coefs is all that a step needs of the hyperparameters and the step count.
type Coefs[T Float] struct {
	Factors [16]T // the rule's own struct of coefficients
	Flags   Flags
	Packed  bool // the moments are; set before Prepare
}

// factors returns c's factors as F, which is a struct of fields of type T.
func factors[F any, T Float](c *Coefs[T]) *F {
	count := unsafe.Sizeof(*new(F)) / unsafe.Sizeof(T(0))
	_ = c.Factors[count-1] // panics if F is too large
	return (*F)(unsafe.Pointer(&c.Factors))
}
