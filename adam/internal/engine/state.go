package engine

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/persist"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// State has the fields of package adam's, so that one converts to the other.
type State[T rule.Float] struct {
	Step       int64
	M, V, VMax []T
}

// A moment is one slice of a [State].
type moment[T rule.Float] struct {
	role  rule.Role
	name  string
	slice *[]T
}

func (s *State[T]) moments() [3]moment[T] {
	return [...]moment[T]{{rule.FirstMoment, "M", &s.M}, {rule.SecondMoment, "V", &s.V}, {rule.MaxSecondMoment, "VMax", &s.VMax}}
}

func (m moment[T]) numbers() store.Numbers {
	return store.Numbers{Data: store.Address(*m.slice), Format: format.Of[T]()}
}

// passes reports whether the rule of s has an array for this moment, and that array passes a test.
func (m moment[T]) passes(s *store.Slot, test func(rule.Array) bool) bool {
	return slices.ContainsFunc(s.Kernel.Rule.State, func(a rule.Array) bool { return a.Role == m.role && test(a) })
}

// findForState returns the slot of p, if its state can be a State[T].
func findForState[T rule.Float](o *Optimizer, p store.Param) (*store.Slot, error) {
	slots, err := o.find(1, func(int) store.Param { return p })
	if err != nil {
		return nil, err
	}
	s := slots[0]
	if format.Of[T]() != s.Kernel.Compute() {
		return nil, fault.Errorf(fault.ErrConfig, "%q: its state is a State[%v]", s.Name, s.Kernel.Compute())
	}
	return s, nil
}

// StateOf returns a copy of p's step count and moments.
func StateOf[T rule.Float](o *Optimizer, p store.Param) (State[T], error) {
	s, err := findForState[T](o, p)
	if err == nil && s.IsTorn(store.TornState) {
		err = o.store.TornError()
	}
	if err := o.agree(o.describeNamed("StateOf"), err); err != nil {
		return State[T]{}, err
	}
	state := State[T]{Step: s.Steps}
	isMade := func(a rule.Array) bool { return s.Has(a) && !s.AwaitsGrad(a) }
	for _, m := range state.moments() {
		if m.passes(s, isMade) {
			*m.slice = make([]T, s.Len)
			o.ranks.Gather(s, m.role, 0, s.Len, m.numbers())
		}
	}
	return state, o.ranks.Err()
}

// SetState gives p a copy of a step count and moments.
func SetState[T rule.Float](o *Optimizer, p store.Param, state State[T]) error {
	s, err := findForState[T](o, p)
	if err == nil {
		err = fault.About(s.Name, state.checkFit(s))
	}
	call := o.describeNamed("SetState")
	call.Number("Step", float64(state.Step))
	var given [kernel.Roles]store.Numbers
	isZero := state.Step == 0
	for _, m := range state.moments() {
		given[m.role] = m.numbers()
		isZero = isZero && *m.slice == nil
		call.Flag("no "+m.name, *m.slice == nil)
		call.Checksum(m.name, m.numbers().Bytes(len(*m.slice)))
	}
	if err := o.agree(call, err); err != nil {
		return err
	}
	o.store.Mend(s, store.TornState)
	if isZero {
		o.store.DropMoments(s)
		o.store.Compact()
		return nil
	}
	o.ranks.Cut(o.named)
	o.store.PrepareToReplace(o.named, func(_ *store.Slot, a rule.Array) bool { return given[a.Role].Data != nil })
	s.Steps = state.Step
	s.WriteMoments(0, s.Len, &given)
	o.store.Compact()
	return nil
}

func (state *State[T]) checkFit(s *store.Slot) error {
	if state.Step < 0 || state.Step >= persist.MaxCount || state.Step > 0 && s.IsBuffer() {
		return fault.Errorf(fault.ErrConfig, "Step is %d; a checkpoint holds a count from 0 to below 2^53, and none for a Buffer", state.Step)
	}
	for _, m := range state.moments() {
		if err := m.checkFit(s); err != nil {
			return err
		}
	}
	return nil
}

func (m moment[T]) checkFit(s *store.Slot) error {
	slice := *m.slice
	switch {
	case slice == nil:
		return nil
	case !m.passes(s, s.HasRoomFor):
		return fault.Errorf(fault.ErrConfig, "its rule, with %v moments, has no %s; leave that nil", s.Kernel.Moments, m.name)
	case len(slice) != s.Len:
		return fault.Errorf(fault.ErrLength, "%s has %d elements, value has %d", m.name, len(slice), s.Len)
	case m.role != rule.FirstMoment && slices.ContainsFunc(slice, func(x T) bool { return x < 0 }):
		return fault.Errorf(fault.ErrConfig, "%s has a negative number, and is a sum of squares", m.name)
	}
	x, found := kernel.FindOverflow(store.Address(slice), format.Of[T](), len(slice), s.Limit(m.role))
	if found {
		return fault.Errorf(fault.ErrConfig, "%s has %v, which %v moments cannot hold", m.name, x, s.Kernel.Moments)
	}
	return nil
}
