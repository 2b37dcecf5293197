// Package rule holds the update rules, one to a file. A rule declares its state
// buffers, makes its coefficients, and gives its formula in Go.
//
// The order of a formula's operations is the contract that every target keeps. A
// conversion around a product keeps the compiler from fusing it with an addition,
// as it would on arm64 and under GOAMD64=v3.
package rule

import (
	"fmt"
	"unsafe"
)

// All lists the rules.
var All = []*Rule{Adam, Lion, Adagrad}

// None stands for the rule of what is saved and loaded, and never stepped.
var None = &Rule{}

// A Rule is one way to update weights from gradients.
type Rule struct {
	Name  string // as checkpoints spell it
	State []Buffer

	// Uncounted says that other libraries keep no step count for this rule.
	Uncounted bool

	// Validate names the first hyperparameter that is out of range.
	Validate func(Hyper) error
	// Packs is Validate for packed moments, whose first is at most ratio times the root of
	// the second, and which lose a root below floor. It is nil for a rule with one moment.
	Packs func(h Hyper, ratio, floor float64) error

	F32 Formula[float32]
	F64 Formula[float64]
}

// A Role is which of a parameter's buffers one is.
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

// A Buffer is a part of a rule's state, with one number for each weight.
type Buffer struct {
	Role   Role
	Suffix string // ends its name in a checkpoint, as in PyTorch

	// A buffer that only an option needs has that option's flag and name.
	Flag   Flags
	Option string
}

// UsedWith reports whether a step with the given flags needs b.
func (b Buffer) UsedWith(flags Flags) bool { return flags&b.Flag == b.Flag }

// Hyper holds the hyperparameters of any rule. Each reads those that it has.
type Hyper struct {
	LR, Beta1, Beta2, Eps, WeightDecay             float64
	Decoupled, AMSGrad, Maximize, NoBiasCorrection bool
}

// Flags choose the optional parts of a step.
type Flags uint32

// The flags of the formulas.
const (
	Adjust   Flags = 1 << iota // add L2 weight decay to the scaled gradient
	AMSGrad                    // divide by the largest second moment so far
	DropLost                   // with Adjust: drop a gradient that outweighs Eps and is too small for the second moment

	FirstFreeFlag
)

// Flags returns the flags that h sets by itself.
func (h *Hyper) Flags() Flags {
	if h.AMSGrad {
		return AMSGrad
	}
	return 0
}

// Float is a type that arithmetic is done in.
type Float interface{ float32 | float64 }

// A Tile is a run of elements of each buffer, by role, in the type of the arithmetic.
type Tile[T Float] [Roles][]T

// A Formula is a rule in one type of arithmetic.
type Formula[T Float] struct {
	// Prepare makes the coefficients of step number count, from 1, on gradients
	// that count as multiplied by scale.
	Prepare func(c *Coefs[T], h Hyper, count int64, scale float64)

	// Accumulate updates the state. Descend, if there is one, then sees the state as it was
	// stored, after rounding, unless it is packed. One of the two updates the weights.
	Accumulate, Descend func(c *Coefs[T], t Tile[T])
}

// Coefs is all that a step needs of the hyperparameters and the step count.
type Coefs[T Float] struct {
	Factors [16]T // the rule's own struct of coefficients
	Flags   Flags
}

// factors returns c's factors as F, which is a struct of fields of type T.
func factors[F any, T Float](c *Coefs[T]) *F {
	_ = c.Factors[unsafe.Sizeof(*new(F))/unsafe.Sizeof(T(0))-1] // they must fit
	return (*F)(unsafe.Pointer(&c.Factors))
}

const (
	// Below minEps, the second moments that count as zero would matter.
	minEps = 1e-16
	// maxSetting keeps every coefficient finite in float32, even a product of two.
	maxSetting = 1e18
)

func inRange(name string, value, lo, hi float64) error {
	if value >= lo && value < hi {
		return nil
	}
	return fmt.Errorf("%s is %v; it must be at least %v and below %v", name, value, lo, hi)
}
