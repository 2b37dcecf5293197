package adam

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// A slot is all that an Optimizer holds for one parameter. In its span, the value
// and the gradient are where the caller's slices were last seen, and each state
// buffer is nil until it is needed.
type slot struct {
	sweep.Span
	source       Parameter
	group        *group
	table        *table // nil unless it is one
	gradLen      int
	steps        int64
	hasMoments   bool
	gradAnywhere bool       // on any rank, in this call
	prepared     rule.Flags // the options that its state was last made for
	nameHash     uint64
	name         string
	shape        []int
	loadedShape  []int64       // the last that a file gave it, if it has no shape
	ownCoefs     *kernel.Coefs // for when its step count differs from its neighbour's
	gradFormat   format.Format // of the caller's slice; a table's kernel reads sums
	torn         int           // what a failed load has left half written
	mark         uint64        // see [Optimizer.mark]

	// State is held for the elements lo to hi, which are all unless the optimizer is split.
	lo, hi int
	cuts   []int // where each rank's shard starts, and the last one ends
}

// bind reads the caller's slices anew, and reports whether either has moved. Unless
// withRows, a table's gradient counts as nil, since the caller may be filling it.
func (s *slot) bind(withRows bool) (moved bool, err error) {
	value, grad := s.source.memory()
	switch {
	case value.length != s.Len:
		return false, errorf(ErrLength, "%q: value has %d elements, and had %d when it was added", s.name, value.length, s.Len)
	case grad.data == nil:
	case s.table != nil && !withRows:
		grad = buffer{}
	case s.table != nil:
		if err := s.table.check(grad.length, s.Len); err != nil {
			return false, about(s.name, err)
		} else if grad.length == 0 {
			grad.data = nil
		}
	case grad.length != s.Len:
		return false, errorf(ErrLength, "%q: grad has %d elements, value has %d", s.name, grad.length, s.Len)
	}
	if value.data == s.Arrays[rule.Value] && grad.data == s.Arrays[rule.Grad] && grad.length == s.gradLen {
		return false, nil
	}
	s.Arrays[rule.Value], s.Arrays[rule.Grad], s.gradLen = value.data, grad.data, grad.length
	return true, nil
}

func (s *slot) isBuffer() bool { return s.Kernel.Rule == rule.None }

func (s *slot) hasGrad() bool { return s.Arrays[rule.Grad] != nil || s.gradAnywhere }

// uses reports whether a step of s, as it is configured now, has a use for b.
func (s *slot) uses(b rule.Array) bool {
	return b.UsedWith(s.group.flags) && (b.Flag == 0 || s.Kernel.Holds(b.Role))
}

// memory returns the bytes of one of s's buffers.
func (s *slot) memory(r rule.Role) []byte {
	lo, hi := s.held(r)
	return s.Kernel.Format(r).Bytes(s.Arrays[r], 0, hi-lo)
}

// held returns the elements that one of s's buffers has.
func (s *slot) held(r rule.Role) (lo, hi int) {
	if r == rule.Value {
		return 0, s.Len
	}
	return s.lo, s.hi
}

// dropState frees the state buffers for which drop holds.
func (s *slot) dropState(drop func(rule.Array) bool) {
	for _, b := range s.Kernel.State {
		if drop(b) {
			s.Arrays[b.Role] = nil
		}
	}
	if s.table != nil {
		clear(s.table.spans[:cap(s.table.spans)]) // which point into them
	}
}

// dropMoments makes s as it was before its first step, but for its master copy.
func (s *slot) dropMoments() {
	s.steps, s.hasMoments = 0, false
	s.dropState(func(b rule.Array) bool { return b.Role != kernel.Master })
}

// fileShape returns a copy of the shape that s is saved with.
func (s *slot) fileShape() []int64 {
	if s.loadedShape != nil {
		return slices.Clone(s.loadedShape)
	}
	if s.shape == nil {
		return []int64{int64(s.Len)}
	}
	shape := make([]int64, len(s.shape))
	for i, d := range s.shape {
		shape[i] = int64(d)
	}
	return shape
}
