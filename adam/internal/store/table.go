package store

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// A table is what a slot has for a matrix of which a step touches a few rows. Each step sums the gradients
// by row, and makes a span of consecutive rows. The slices grow with the rows listed, and are kept.
type table struct {
	rows   *[]int
	width  int
	summer kernel.Summer

	order, spare []listing
	sums         []uint64     // float32 or float64
	allSums      sweep.Span   // the sums as one gradient, for the norm
	spans        []sweep.Span // for the update
}

// A listing is a row, and its index in Rows.
type listing struct{ row, index int }

// summed is the index of a row whose gradient is among the sums. No other index is next to it.
const summed = -2

// follows reports whether both l's row and its gradient lie right after those of the distinct row before it.
func (l listing) follows(before listing) bool {
	areSummed := l.index == summed && before.index == summed
	return l.row == before.row+1 && (areSummed || l.index == before.index+1)
}

// IsTable reports whether s's gradient is that of some listed rows.
func (s *Slot) IsTable() bool { return s.table != nil }

// check validates the rows that go with a gradient of so many elements.
func (t *table) check(gradLen, valueLen int) error {
	rows := *t.rows
	if gradLen%t.width != 0 || gradLen/t.width != len(rows) {
		return fault.Errorf(fault.ErrLength, "grad has %d elements, and there are %d rows of %d", gradLen, len(rows), t.width)
	}
	height := valueLen / t.width
	for i, row := range rows {
		if row < 0 || row >= height {
			return fault.Errorf(fault.ErrLength, "Rows[%d] is %d, and the table has %d rows", i, row, height)
		}
	}
	return nil
}

// sort orders the listings by row, and keeps repeats in their order. It is a radix
// sort, since comparing would take a third of a step's time.
func (t *table) sort() {
	rows := *t.rows
	t.order = slices.Grow(t.order[:0], len(rows))
	t.spare = slices.Grow(t.spare[:0], len(rows))[:len(rows)]
	usedBits := 0
	for i, row := range rows {
		t.order = append(t.order, listing{row, i})
		usedBits |= row
	}
	for shift := 0; shift < bits.Len(uint(usedBits)); shift += 8 {
		var next [257]int
		for _, l := range t.order {
			next[l.row>>shift&255+1]++
		}
		for digit := range 256 {
			next[digit+1] += next[digit]
		}
		for _, l := range t.order {
			digit := l.row >> shift & 255
			t.spare[next[digit]] = l
			next[digit]++
		}
		t.order, t.spare = t.spare, t.order
	}
}

// SumRows sums a table's gradients by row, and returns the sums, in ascending order of rows, as one gradient.
// Before anything reads that, GatherSums must fill in the rows that are listed once.
func (s *Slot) SumRows() *sweep.Span {
	t := s.table
	t.sort()
	t.sums = slices.Grow(t.sums[:0], (len(t.order)*t.width*s.Kernel.Grad.Size()+7)/8)
	t.spans = slices.Grow(t.spans[:0], len(t.order))
	listings := t.order
	t.order = t.order[:0]
	ahead := 0
	for i := 0; i < len(listings); {
		first := listings[i]
		end := i + 1
		for end < len(listings) && listings[end].row == first.row {
			end++
		}
		if end-i > 1 || s.GradFormat != s.Kernel.Grad {
			ahead = s.prefetchRepeats(listings, max(ahead, end), end+lookAhead)
			s.sumRow(len(t.order), listings[i:end])
			first.index = summed
		}
		t.order = append(t.order, first)
		i = end
	}
	t.allSums = sweep.Span{Kernel: s.Kernel, Len: len(t.order) * t.width}
	t.allSums.Arrays[rule.Grad] = Address(t.sums)
	return &t.allSums
}

// lookAhead is how many listings before its turn a gradient is asked for.
const lookAhead = 16

// prefetchRepeats asks for the gradients of those among listings lo to hi that SumRows will read. It returns hi.
func (s *Slot) prefetchRepeats(listings []listing, lo, hi int) int {
	for i := lo; i < hi && i+1 < len(listings); i++ {
		isRepeat := listings[i].row == listings[i+1].row || listings[i].row == listings[i-1].row
		if isRepeat || s.GradFormat != s.Kernel.Grad {
			kernel.PrefetchStart(s.listedGrad(listings[i]), s.GradFormat, s.table.width)
		}
	}
	return hi
}

// GatherSums copies the gradients that SumRows has left in the caller's slice.
func (s *Slot) GatherSums() {
	t := s.table
	for i, l := range t.order {
		if l.index != summed {
			s.sumRow(i, t.order[i:i+1])
			t.order[i].index = summed
		}
	}
}

// sumRow sets the sum that has the given place.
func (s *Slot) sumRow(place int, listings []listing) {
	mover := s.table.summer.First
	for _, l := range listings {
		mover.Run(s.sumAt(place), s.listedGrad(l), s.table.width)
		mover = s.table.summer.Next
	}
}

func (s *Slot) sumAt(place int) unsafe.Pointer {
	return s.Kernel.Grad.At(Address(s.table.sums), place*s.table.width)
}

func (s *Slot) listedGrad(l listing) unsafe.Pointer {
	return s.GradFormat.At(s.Arrays[rule.Grad], l.index*s.table.width)
}

// RowSpans returns the rows that SumRows has summed, once s has its state and its coefficients.
func (s *Slot) RowSpans() []sweep.Span {
	t := s.table
	t.spans = t.spans[:0]
	for i, l := range t.order {
		if i > 0 && l.follows(t.order[i-1]) {
			t.spans[len(t.spans)-1].Len += t.width
			continue
		}
		t.spans = t.spans[:len(t.spans)+1]
		span := &t.spans[len(t.spans)-1]
		s.SetSpan(span, l.row*t.width, t.width)
		span.Scattered = true
		if l.index == summed {
			span.Arrays[rule.Grad] = s.sumAt(i)
		} else {
			span.Arrays[rule.Grad] = s.listedGrad(l)
		}
	}
	return t.spans
}

// MostRowSpans returns how many spans RowSpans can give, until more rows are listed than ever before.
func (s *Slot) MostRowSpans() int { return cap(s.table.spans) }

// ZeroGrad clears the caller's gradient.
func (s *Slot) ZeroGrad() { clear(s.GradBytes(0, s.gradLen)) }

// forgetSpans lets go of the state that the spans point into.
func (t *table) forgetSpans() { clear(t.spans[:cap(t.spans)]) }
