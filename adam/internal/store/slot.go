package store

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// A Slot is all that a store holds for one parameter. In its span, the value and the gradient
// are where the caller's slices were last seen, and each array of state is nil until it is needed.
type Slot struct {
	// What every step reads comes first, to share cache lines.
	sweep.Span
	value, grad *Slice
	gradLen     int
	gradGap     int          // how many written extents lay before the gradient, which is where the next check looks first
	table       *table       // nil unless it is one
	callerState *CallerState // nil unless the caller owns the state
	Group       Group
	Steps       int64
	HasMoments  bool
	GradFormat  format.Format // of the caller's slice; the kernel may read sums of it
	torn        Torn
	preparedFor rule.Flags // the options that its state was last made for

	OwnCoefs    *kernel.Coefs // for when its step count differs from its neighbour's
	Name        string
	NameHash    uint64
	Shape       []int   // nil if the caller gave none
	LoadedShape []int64 // the last that a file gave it, if it has no Shape
	LoadedName  string  // what a pretrained model calls it; empty if none is known to have set it
	NameIsLost  bool    // it was resumed from a checkpoint that does not tell its LoadedName

	number         int     // its place in the order of addition
	indexedAt      uintptr // the address under which the valueIndex has it
	heldLo, heldHi int     // see Hold
}

// A Group is the slots that share their hyperparameters.
type Group interface {
	// Flags returns the options that decide which arrays of state a step uses.
	Flags() rule.Flags
}

func (s *Slot) isRemoved() bool { return s.value == nil }

// IsBuffer reports whether s is only saved and loaded.
func (s *Slot) IsBuffer() bool { return s.Kernel.Rule == rule.None }

// HasGrad reports whether s had a gradient when it was last bound.
func (s *Slot) HasGrad() bool { return s.Arrays[rule.Grad] != nil }

// Uses reports whether a step of s, as it is configured now, has a use for an array of state.
func (s *Slot) Uses(a rule.Array) bool { return a.UsedWith(s.Group.Flags()) && s.HasRoomFor(a) }

// HasRoomFor reports whether s can keep an array of state. Packed moments leave no room for an optional one.
func (s *Slot) HasRoomFor(a rule.Array) bool { return a.Flag == 0 || s.Kernel.Holds(a.Role) }

// Has reports whether an array is a part of s's state. A moment stays one while its option is off,
// and counts as zeros from when its option is turned on until the next step.
func (s *Slot) Has(a rule.Array) bool { return s.Arrays[a.Role] != nil || s.HasMoments && s.Uses(a) }

// AwaitsGrad reports whether a is a moment that starts as a copy of the gradient, and no step has made it yet.
func (s *Slot) AwaitsGrad(a rule.Array) bool { return a.StartsAsGrad && s.Arrays[a.Role] == nil }

// MakesMoment reports whether a step that uses s's first moment would be the first to do so.
func (s *Slot) MakesMoment() bool {
	if s.callerState != nil {
		return s.callerState.HasNewMoment
	}
	return s.Arrays[rule.FirstMoment] == nil
}

// needsMemory is Uses, but false of a packed second moment, which lies in the first moment's array.
func (s *Slot) needsMemory(a rule.Array) bool { return s.Uses(a) && s.Kernel.Holds(a.Role) }

// Hold makes s hold state only for its elements lo to hi. It must have no state yet.
func (s *Slot) Hold(lo, hi int) { s.heldLo, s.heldHi = lo, hi }

// held returns the elements that one of s's arrays has.
func (s *Slot) held(r rule.Role) (lo, hi int) {
	if r == rule.Value {
		return 0, s.Len
	}
	return s.heldLo, s.heldHi
}

// SetSpan makes span the n elements of s from first on, whose state s holds, with no gradient.
func (s *Slot) SetSpan(span *sweep.Span, first, n int) {
	*span = sweep.Span{Kernel: s.Kernel, Len: n}
	s.Kernel.From(&span.Args, &s.Args, first-s.heldLo)
	span.Arrays[rule.Value] = s.Kernel.Value.At(s.Arrays[rule.Value], first)
	span.Key = kernel.KeyFrom(s.Key, first)
}

// CountStep adds one to s's step count.
func (s *Slot) CountStep() {
	s.Steps++
	if s.callerState != nil {
		s.callerState.Steps = s.Steps
	}
}

// FileShape returns a copy of the shape that s is saved with.
func (s *Slot) FileShape() []int64 {
	if s.LoadedShape != nil {
		return slices.Clone(s.LoadedShape)
	}
	if s.Shape == nil {
		return []int64{int64(s.Len)}
	}
	shape := make([]int64, len(s.Shape))
	for i, d := range s.Shape {
		shape[i] = int64(d)
	}
	return shape
}

// Bind reads the caller's slices of s anew, and checks their lengths. Without withRows,
// a table's gradient counts as nil, since the caller may be filling it.
func (st *Store) Bind(s *Slot, withRows bool) error {
	if s.callerState != nil && s.Len != s.value.Len {
		s.Len = s.value.Len
		s.Hold(0, s.Len)
		st.noteMove(rule.Value)
	}
	if s.value.Len != s.Len {
		return fault.Errorf(fault.ErrLength, "%q: value has %d elements, and had %d when it was added", s.Name, s.value.Len, s.Len)
	}
	grad, err := s.checkedGrad(withRows)
	if err != nil {
		return fault.About(s.Name, err)
	}
	st.point(s, rule.Value, *s.value)
	st.point(s, rule.Grad, grad)
	if s.gradLen != grad.Len {
		s.gradLen = grad.Len
		st.noteMove(rule.Grad)
	}
	if s.callerState != nil {
		return fault.About(s.Name, st.bindCallerState(s))
	}
	return nil
}

// point writes only what has changed; see [sweep.Span].
func (st *Store) point(s *Slot, r rule.Role, to Slice) {
	if s.Arrays[r] != to.Data {
		s.Arrays[r] = to.Data
		st.noteMove(r)
	}
}

// checkedGrad returns the zero Slice if a step is to skip s.
func (s *Slot) checkedGrad(withRows bool) (Slice, error) {
	switch {
	case s.grad == nil || s.grad.Data == nil:
		return Slice{}, nil
	case s.table == nil && s.grad.Len != s.Len:
		return Slice{}, fault.Errorf(fault.ErrLength, "grad has %d elements, value has %d", s.grad.Len, s.Len)
	case s.table == nil:
		return *s.grad, nil
	case !withRows:
		return Slice{}, nil
	}
	err := s.table.check(s.grad.Len, s.Len)
	if err != nil || s.grad.Len == 0 {
		return Slice{}, err
	}
	return *s.grad, nil
}

func (st *Store) bindCallerState(s *Slot) error {
	s.Steps = s.callerState.Steps
	flags := s.Group.Flags()
	for i := range s.Kernel.State {
		a := &s.Kernel.State[i] // a copy would take half of a binding's time
		var array Slice
		if s.HasGrad() && a.UsedWith(flags) && s.Kernel.Holds(a.Role) {
			array = s.callerState.Arrays[a.Role]
			if array.Len != s.Len {
				return fault.Errorf(fault.ErrLength, "%s has %d elements, value has %d", a.Suffix[1:], array.Len, s.Len)
			}
			if found, want := s.callerState.Formats[a.Role], s.Kernel.Format(a.Role); found != want {
				return fault.Errorf(fault.ErrConfig, "%s is %v, and must be %v", a.Suffix[1:], found, want)
			}
		}
		st.point(s, a.Role, array)
	}
	return nil
}
