package engine

import (
	"math"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// A Solo is an optimizer of one parameter, which borrows other slices and another state for each step.
type Solo[T rule.Float] struct {
	optimizer   *Optimizer
	slot        *store.Slot
	value, grad []T
	state       store.CallerState
}

// NewSolo returns a Solo for settings that are valid now.
func NewSolo[T rule.Float](settings Settings) *Solo[T] {
	s := &Solo[T]{optimizer: new(Optimizer).Ready()}
	f := format.Of[T]()
	for role := range s.state.Formats {
		s.state.Formats[role] = f
	}
	p := store.Param{Value: store.SliceAt(&s.value), Grad: store.SliceAt(&s.grad), ValueFormat: f, GradFormat: f, State: &s.state}
	if err := s.optimizer.Add(settings, []store.Param{p}); err != nil {
		panic(err)
	}
	s.slot = s.optimizer.store.Slots()[0]
	return s
}

// Step updates value and state, and first makes the slices that state lacks.
func (s *Solo[T]) Step(value, grad []T, state *State[T]) error {
	o, g := s.optimizer, groupOf(s.slot)
	o.startCall()
	o.readGroup(g, "")
	if err := o.validate(g); err != nil {
		return err
	}
	if err := state.validate(value, grad); err != nil {
		return err
	}
	s.value, s.grad = value, grad
	s.state.Steps = state.Step
	for _, m := range state.moments() {
		if *m.slice == nil && m.passes(s.slot, s.slot.Uses) {
			*m.slice = store.NewArray[T](len(value), m.role)
		}
		s.state.Arrays[m.role] = store.Slice{Data: store.Address(*m.slice), Len: len(*m.slice)}
	}
	defer s.letGo()
	if err := o.store.Bind(s.slot, false); err != nil {
		return err
	}
	state.Step++
	_, err := o.run(1)
	return err
}

// letGo keeps a Solo that waits for its next step from holding on to the caller's memory.
func (s *Solo[T]) letGo() {
	s.value, s.grad = nil, nil
	clear(s.state.Arrays[:])
	clear(s.slot.Arrays[:])
}

// validate names the slices as the caller of a single step knows them.
func (state *State[T]) validate(value, grad []T) error {
	if state.Step < 0 || state.Step == math.MaxInt64 {
		return fault.Errorf(fault.ErrConfig, "the step count is %d; it must be at least 0 and below 2^63-1", state.Step)
	}
	const firstMoment = 2
	names := [...]string{"param", "grad", "state.M", "state.V", "state.VMax"}
	arrays := [...][]T{value, grad, state.M, state.V, state.VMax}
	for i, array := range arrays {
		isYetToBeMade := array == nil && i >= firstMoment
		if len(array) != len(value) && !isYetToBeMade {
			return fault.Errorf(fault.ErrLength, "%s has %d elements, param has %d", names[i], len(array), len(value))
		}
		for j, other := range arrays[:i] {
			if store.ExtentOf(array).Overlaps(store.ExtentOf(other)) {
				return fault.Errorf(fault.ErrOverlap, "%s overlaps %s; give each its own memory", names[i], names[j])
			}
		}
	}
	return nil
}
