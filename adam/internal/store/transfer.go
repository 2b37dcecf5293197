package store

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// This file moves numbers between a slot's arrays and other memory.
// Elements are counted from the parameter's first, whichever of them the slot holds.

// Numbers are the start of some numbers in memory. With nil Data they stand for zeros.
type Numbers struct {
	Data   unsafe.Pointer
	Format format.Format
}

// From returns the numbers from element i on.
func (x Numbers) From(i int) Numbers {
	if x.Data == nil {
		return x
	}
	return Numbers{x.Format.At(x.Data, i), x.Format}
}

// Bytes returns the memory of the first n numbers.
func (x Numbers) Bytes(n int) []byte { return x.Format.Bytes(x.Data, 0, n) }

func (x Numbers) at(i int) float32 {
	if x.Data == nil {
		return 0
	}
	return float32(x.Format.Load(x.Data, i))
}

// Bytes returns the memory of n elements of one of s's arrays, or nil unless s holds them all.
func (s *Slot) Bytes(r rule.Role, first, n int) []byte {
	lo, hi := s.held(r)
	if s.Arrays[r] == nil || first < lo || first+n > hi {
		return nil
	}
	return s.Kernel.Format(r).Bytes(s.Arrays[r], first-lo, first-lo+n)
}

// BytesAs is Bytes, but also nil unless the array has the given format.
func (s *Slot) BytesAs(f format.Format, r rule.Role, first, n int) []byte {
	if s.Kernel.Format(r) != f {
		return nil
	}
	return s.Bytes(r, first, n)
}

// GradBytes returns the memory of n elements of the caller's gradient, or nil if there is none.
func (s *Slot) GradBytes(first, n int) []byte {
	if !s.HasGrad() {
		return nil
	}
	return s.GradFormat.Bytes(s.Arrays[rule.Grad], first, first+n)
}

// intersect returns those of n elements that one of s's arrays has.
func (s *Slot) intersect(r rule.Role, first, n int) (start, count int) {
	lo, hi := s.held(r)
	start = max(first, lo)
	return start, min(first+n, hi) - start
}

// Write sets n elements of one of s's arrays, as far as s holds them.
func (s *Slot) Write(r rule.Role, first, n int, from Numbers) {
	start, count := s.intersect(r, first, n)
	if count <= 0 || s.Arrays[r] == nil {
		return
	}
	from = from.From(start - first)
	to := s.Bytes(r, start, count)
	switch stored := s.Kernel.Format(r); {
	case from.Data == nil:
		clear(to)
	case from.Format == stored:
		copy(to, from.Bytes(count))
	default:
		kernel.Converter(stored, from.Format, s.Len).Run(Address(to), from.Data, count)
	}
}

// WriteMoments is Write for all of s's moments, from numbers by role.
func (s *Slot) WriteMoments(first, n int, from *[kernel.Roles]Numbers) {
	if !s.Kernel.Moments.IsPair() {
		for _, a := range s.Kernel.Rule.State {
			s.Write(a.Role, first, n, from[a.Role])
		}
		return
	}
	start, count := s.intersect(rule.FirstMoment, first, n)
	for i := start; i < start+count; i++ {
		m, v := from[rule.FirstMoment].at(i-first), from[rule.SecondMoment].at(i-first)
		s.Kernel.Moments.StorePair(s.Arrays[rule.FirstMoment], i-s.heldLo, m, v)
	}
}

// ReadState copies out n elements of state that s holds. An array that an option has
// asked for since the last step is not there yet, and gives zeros.
func (s *Slot) ReadState(r rule.Role, first, n int, to Numbers) {
	switch stored := s.Kernel.Format(r); {
	case stored.IsPair():
		moments := unsafe.Slice((*float32)(to.Data), n)
		for i := range moments {
			m, v := stored.LoadPair(s.Arrays[rule.FirstMoment], first-s.heldLo+i)
			moments[i] = v
			if r == rule.FirstMoment {
				moments[i] = m
			}
		}
	case s.Arrays[r] == nil:
		clear(to.Bytes(n))
	case n > 0:
		kernel.Converter(to.Format, stored, 0).Run(to.Data, Address(s.Bytes(r, first, n)), n)
	}
}

// Limit returns the format whose range the numbers of one of s's arrays must keep to.
// The first moment of a pair has none of its own: it saturates.
func (s *Slot) Limit(r rule.Role) format.Format {
	if r == rule.FirstMoment {
		return s.Kernel.Moments.Plain()
	}
	return s.Kernel.Format(r)
}
