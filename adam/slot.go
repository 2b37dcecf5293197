package adam

import (
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// A slot is all that an Optimizer holds for one parameter. In its span, the value
// and the gradient are where the caller's slices were last seen, and each state
// buffer is nil until it is needed.
type slot struct {
	sweep.Span
	source   Parameter
	group    *group
	steps    int64
	hasState bool
	prepared rule.Flags // the options that its state was last made for
	nameHash uint64
	name     string
	shape    []int
	ownCoefs *kernel.Coefs // for when its step count differs from its neighbour's
}

// bind reads the caller's slices anew, and reports whether either has moved.
func (s *slot) bind() (moved bool, err error) {
	value, grad := s.source.memory()
	if value.length != s.Len {
		return false, errorf(ErrLength, "%q: value has %d elements, and had %d when it was added", s.name, value.length, s.Len)
	}
	if grad.data != nil && grad.length != s.Len {
		return false, errorf(ErrLength, "%q: grad has %d elements, value has %d", s.name, grad.length, s.Len)
	}
	if value.data == s.Buffers[rule.Value] && grad.data == s.Buffers[rule.Grad] {
		return false, nil
	}
	s.Buffers[rule.Value], s.Buffers[rule.Grad] = value.data, grad.data
	return true, nil
}

func (s *slot) hasGrad() bool { return s.Buffers[rule.Grad] != nil }

// uses reports whether a step of s, as it is configured now, has a use for b.
func (s *slot) uses(b rule.Buffer) bool { return b.UsedWith(s.group.flags) }

// memory returns the bytes of one of s's buffers.
func (s *slot) memory(r rule.Role) []byte { return s.Kernel.Format(r).Bytes(s.Buffers[r], 0, s.Len) }

// dropState frees the state buffers for which drop holds.
func (s *slot) dropState(drop func(rule.Buffer) bool) {
	for _, b := range s.Kernel.State {
		if drop(b) {
			s.Buffers[b.Role] = nil
		}
	}
}

// reset makes s as it was before its first step.
func (s *slot) reset() {
	s.steps, s.hasState = 0, false
	s.dropState(func(rule.Buffer) bool { return true })
}

func (s *slot) fileShape() []int64 {
	if s.shape == nil {
		return []int64{int64(s.Len)}
	}
	shape := make([]int64, len(s.shape))
	for i, d := range s.shape {
		shape[i] = int64(d)
	}
	return shape
}
