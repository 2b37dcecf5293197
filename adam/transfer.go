package adam

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// This file moves numbers between a slot's buffers and other memory, a piece at a time.

// A piece is some numbers in memory. The zero piece stands for zeros.
type piece struct {
	data   unsafe.Pointer
	format format.Format
}

// pieces has one for each role.
type pieces [kernel.Roles]piece

// inPlace returns the n elements from first on of one of s's buffers, if it has them in a format.
func (s *slot) inPlace(r rule.Role, f format.Format, first, n int) []byte {
	lo, hi := s.held(r)
	if s.Arrays[r] == nil || s.Kernel.Format(r) != f || first < lo || first+n > hi {
		return nil
	}
	return f.Bytes(s.Arrays[r], first-lo, first-lo+n)
}

// clip cuts the n elements from first on down to those that one of s's buffers has. It
// returns how many it has skipped, where the rest start in the buffer, and their number.
func (s *slot) clip(r rule.Role, first, n int) (skipped, at, left int) {
	lo, hi := s.held(r)
	start := min(max(first, lo), hi)
	return start - first, start - lo, max(min(first+n, hi)-start, 0)
}

// write makes p the n elements from first on of one of s's buffers, if s has that buffer.
func (s *slot) write(r rule.Role, first, n int, p piece) {
	skipped, at, n := s.clip(r, first, n)
	switch to := s.Kernel.Format(r); {
	case s.Arrays[r] == nil || n == 0:
	case p.data == nil:
		clear(to.Bytes(s.Arrays[r], at, at+n))
	case p.format == to:
		copy(to.Bytes(s.Arrays[r], at, at+n), to.Bytes(p.data, skipped, skipped+n))
	default:
		kernel.Converter(to, p.format, s.Len).Run(to.At(s.Arrays[r], at), p.format.At(p.data, skipped), n)
	}
}

// at returns one of p's numbers.
func (p piece) at(i int) float32 {
	if p.data == nil {
		return 0
	}
	return float32(p.format.Load(p.data, i))
}

func (s *slot) writeMoments(first, n int, from *pieces) {
	if s.Kernel.Moments == format.Packed {
		skipped, at, n := s.clip(rule.FirstMoment, first, n)
		pairs := unsafe.Slice((*format.Pair)(s.Arrays[rule.FirstMoment]), at+n)[at:]
		for i := range pairs {
			pairs[i] = format.NearestPair(from[rule.FirstMoment].at(skipped+i), from[rule.SecondMoment].at(skipped+i))
		}
		return
	}
	for _, b := range s.Kernel.Rule.State {
		s.write(b.Role, first, n, from[b.Role])
	}
}

// readState sets n numbers at dst to those from first on of one of s's state buffers, which holds them.
// One that an option has asked for since the last step is not there yet, and is zeros.
func (s *slot) readState(r rule.Role, first, n int, dst unsafe.Pointer, as format.Format) {
	if from := s.Kernel.Format(r); from == format.Packed {
		for i := range n {
			unsafe.Slice((*float32)(dst), n)[i] = kernel.Unpack(s.Arrays[rule.FirstMoment], first-s.lo+i, r)
		}
	} else if s.Arrays[r] == nil {
		clear(as.Bytes(dst, 0, n))
	} else if n > 0 {
		kernel.Converter(as, from, 0).Run(dst, from.At(s.Arrays[r], first-s.lo), n)
	}
}

// limit returns the format whose range the numbers of one of s's buffers must keep to. A
// packed first moment has none of its own: it saturates.
func (s *slot) limit(r rule.Role) format.Format {
	if r == rule.FirstMoment {
		return s.Kernel.Moments.Plain()
	}
	return s.Kernel.Format(r)
}

// overflow returns a finite number of p that would round to an infinite one in a format, if there is one.
func overflow(p piece, n int, to format.Format) (float64, bool) {
	return kernel.FindOverflow(p.data, p.format, n, to)
}
