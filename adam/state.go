package adam

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
)

// moments lists the roles that a [State] has a slice for.
var moments = [...]rule.Role{rule.FirstMoment, rule.SecondMoment, rule.MaxSecondMoment}

var momentNames = [rule.Roles]string{rule.FirstMoment: "M", rule.SecondMoment: "V", rule.MaxSecondMoment: "VMax"}

// slotForState returns the slot of p, if its state can be a State[T].
func slotForState[T Float](o *Optimizer, p Parameter) (*slot, error) {
	s, err := o.slotOf(p)
	if err != nil {
		return nil, err
	}
	if s.group.refresh(); format.Of[T]() != s.Kernel.Compute() {
		return nil, errorf(ErrConfig, "%q: its state is a State[%v]", s.name, s.Kernel.Compute())
	}
	return s, nil
}

// StateOf returns a copy of p's step count and moments: M for Lion, V for Adagrad, and
// both for Adam. Before p's first step it is the zero State. T is float64 for float64
// parameters, and float32 for all others.
func StateOf[T Float](o *Optimizer, p Parameter) (State[T], error) {
	s, err := slotForState[T](o, p)
	if err == nil && s.torn&tornState != 0 {
		err = o.halfLoaded
	}
	if err := o.agree("StateOf", err, func(c *ranks.Call) { c.Text("the parameter", s.name) }); err != nil {
		return State[T]{}, err
	}
	state := State[T]{Step: s.steps}
	for _, b := range s.Kernel.Rule.State {
		if s.hasMoments && s.uses(b) {
			*state.field(b.Role) = make([]T, s.Len)
			o.split.gather(s, b.Role, 0, s.Len, address(*state.field(b.Role)), format.Of[T]())
		}
	}
	return state, o.split.failure()
}

// SetState gives p a copy of a step count and moments, with T as for [StateOf]. A nil
// slice counts as zeros, and the zero State makes p as it was before its first step.
// It leaves p's value and master copy alone.
func SetState[T Float](o *Optimizer, p Parameter, s State[T]) error {
	to, err := slotForState[T](o, p)
	if err == nil {
		err = about(to.name, s.fits(to))
	}
	if err := o.agree("SetState", err, func(c *ranks.Call) { c.Text("the parameter", to.name); s.describe(c) }); err != nil {
		return err
	}
	to.torn &^= tornState
	defer o.settle()
	if s.Step == 0 && s.M == nil && s.V == nil && s.VMax == nil {
		to.dropMoments()
		o.compact()
		return nil
	}
	o.prepareState([]*slot{to})
	var given pieces
	for _, r := range moments {
		given[r] = piece{address(*s.field(r)), format.Of[T]()}
	}
	to.steps = s.Step
	to.writeMoments(0, to.Len, &given)
	return nil
}

func (s *State[T]) fits(to *slot) error {
	if s.Step < 0 || s.Step >= maxSavedCount || s.Step > 0 && to.isBuffer() {
		return errorf(ErrConfig, "Step is %d; a checkpoint holds a count from 0 to below 2^53, and none for a Buffer", s.Step)
	}
	for _, r := range moments {
		slice, name := *s.field(r), momentNames[r]
		switch {
		case slice == nil:
		case !slices.ContainsFunc(to.Kernel.Rule.State, func(b rule.Array) bool { return b.Role == r && to.uses(b) }):
			return errorf(ErrConfig, "its rule, as it is set, has no %s; leave that nil", name)
		case len(slice) != to.Len:
			return errorf(ErrLength, "%s has %d elements, value has %d", name, len(slice), to.Len)
		case r != rule.FirstMoment && slices.ContainsFunc(slice, func(x T) bool { return x < 0 }):
			return errorf(ErrConfig, "%s has a negative number, and is a sum of squares", name)
		default:
			if x, ok := overflow(piece{address(slice), format.Of[T]()}, len(slice), to.limit(r)); ok {
				return errorf(ErrConfig, "%s has %v, which %v moments cannot hold", name, x, to.Kernel.Moments)
			}
		}
	}
	return nil
}
