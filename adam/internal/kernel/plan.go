package kernel

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Master is the role of the float32 copy of 16-bit values. A rule sees only the
// weights, whichever of the two they come from.
const (
	Master = rule.Roles + iota
	Roles  // their number
)

// A Plan is all that decides which code steps a parameter.
type Plan struct {
	Rule *rule.Rule
	Layout
}

// A Layout is how one parameter and its state are stored.
type Layout struct {
	Value, Grad, Moments format.Format
	Master               bool
}

// Layouts lists every layout that has kernels. It feeds the generator and the
// tests. A general kernel is fastest for the earliest one that it serves.
var Layouts = []Layout{
	{format.Float32, format.Float32, format.Float32, false},
	{format.Float64, format.Float64, format.Float64, false},
	{format.BFloat16, format.BFloat16, format.Float32, true},
	{format.Float16, format.Float16, format.Float32, true},
	{format.BFloat16, format.BFloat16, format.Float32, false},
	{format.Float32, format.Float32, format.BFloat16, false},
	{format.BFloat16, format.BFloat16, format.BFloat16, true},
	{format.Float16, format.Float16, format.BFloat16, true},
	{format.BFloat16, format.BFloat16, format.BFloat16, false},

	{format.BFloat16, format.Float32, format.Float32, true},
	{format.Float16, format.Float32, format.Float32, true},
	{format.BFloat16, format.Float32, format.Float32, false},
	{format.BFloat16, format.Float32, format.BFloat16, true},
	{format.Float16, format.Float32, format.BFloat16, true},
	{format.BFloat16, format.Float32, format.BFloat16, false},

	{format.Float32, format.Float32, format.Packed, false},
	{format.BFloat16, format.BFloat16, format.Packed, true},
	{format.Float16, format.Float16, format.Packed, true},
	{format.BFloat16, format.BFloat16, format.Packed, false},
	{format.BFloat16, format.Float32, format.Packed, true},
	{format.Float16, format.Float32, format.Packed, true},
	{format.BFloat16, format.Float32, format.Packed, false},
}

// Serves reports whether r has a use for l. Only a rule with two moments packs them.
func (l Layout) Serves(r *rule.Rule) bool { return !l.Moments.IsPair() || r.Packs != nil }

// Holds reports whether a role has an array of its own. Packed moments share the first moment's.
func (l Layout) Holds(r rule.Role) bool {
	isSecond := r == rule.SecondMoment || r == rule.MaxSecondMoment
	return !isSecond || !l.Moments.IsPair()
}

func (l Layout) String() string {
	s := l.Value.String()
	if l.Master {
		s += "+master"
	}
	if l.Grad != l.Value {
		s += "+" + l.Grad.String() + "grads"
	}
	if l.Moments != l.Compute() {
		s += "+" + l.Moments.String() + "moments"
	}
	return s
}

// Format returns how the array with role r is stored.
func (l Layout) Format(r rule.Role) format.Format {
	switch r {
	case rule.Value:
		return l.Value
	case rule.Grad:
		return l.Grad
	case Master:
		return format.Float32
	}
	return l.Moments
}

// Compute returns the type that the arithmetic is done in.
func (l Layout) Compute() format.Format {
	if l.Value == format.Float64 {
		return format.Float64
	}
	return format.Float32
}

// RoundsValue reports whether values are rounded stochastically.
func (l Layout) RoundsValue() bool { return l.Value.Stochastic() && !l.Master }

// Stochastic reports whether a step needs rounding noise.
func (l Layout) Stochastic() bool { return l.Moments.Stochastic() || l.RoundsValue() }

// The flags that a step has beside those of its formula.
const (
	ZeroGrad rule.Flags = rule.FirstFreeFlag << iota // clear the gradient once it is read
	Prefetch                                         // the arrays are too large for the cache; changes no result

	firstFormatFlag
)

// A storage is one way to keep the gradient, the value or the moments.
type storage struct {
	role   rule.Role
	format format.Format
	master bool
}

func (l Layout) storage(r rule.Role) storage {
	if r == rule.Grad || r == rule.Value {
		return storage{r, l.Format(r), r == rule.Value && l.Master}
	}
	return storage{rule.FirstMoment, l.Moments, false}
}

// storageFlags has a flag for each storage in [Layouts]. A format costs no flag until
// a layout uses it.
var storageFlags = func() map[storage]rule.Flags {
	flags := map[storage]rule.Flags{}
	for _, l := range Layouts {
		for r := range rule.Roles {
			if flags[l.storage(r)] != 0 {
				continue
			}
			next := firstFormatFlag << len(flags)
			if next == 0 {
				panic("kernel: the layouts need more flags than rule.Flags has bits")
			}
			flags[l.storage(r)] = next
		}
	}
	return flags
}()

// Flag returns the flag by which a general kernel knows how r is stored in l.
func (l Layout) Flag(r rule.Role) rule.Flags { return storageFlags[l.storage(r)] }

func (l Layout) flags() rule.Flags {
	return l.Flag(rule.Grad) | l.Flag(rule.Value) | l.Flag(rule.FirstMoment)
}

// State returns the arrays that a checkpoint has for p: the rule's, and the master copy.
func (p Plan) State() []rule.Array {
	if p.Master {
		return append(slices.Clip(p.Rule.State), MasterArray)
	}
	return p.Rule.State
}

// MasterArray is the master copy as a part of the state.
var MasterArray = rule.Array{Role: Master, Suffix: ".master", Option: "NoMaster"}
