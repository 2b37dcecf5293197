package store

import (
	"math/bits"
	"slices"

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
func (s *Slot) SumRows() *sweep.Span {
	t := s.table
	t.sort()
	sumFormat := s.Kernel.Grad
	t.sums = slices.Grow(t.sums[:0], (len(t.order)*t.width*sumFormat.Size()+7)/8)
	t.spans = slices.Grow(t.spans[:0], len(t.order))
	distinct := t.order[:0]
	for _, l := range t.order {
		mover := t.summer.Next
		if len(distinct) == 0 || distinct[len(distinct)-1].row != l.row {
			mover = t.summer.First
			distinct = append(distinct, l)
		}
		sum := sumFormat.At(Address(t.sums), (len(distinct)-1)*t.width)
		mover.Run(sum, s.GradFormat.At(s.Arrays[rule.Grad], l.index*t.width), t.width)
	}
	t.order = distinct
	t.allSums = sweep.Span{Kernel: s.Kernel, Len: len(distinct) * t.width}
	t.allSums.Arrays[rule.Grad] = Address(t.sums)
	return &t.allSums
}

// RowSpans returns the rows that SumRows has summed, once s has its state and its coefficients.
func (s *Slot) RowSpans() []sweep.Span {
	t := s.table
	t.spans = t.spans[:0]
	for i, l := range t.order {
		if i > 0 && t.order[i-1].row == l.row-1 {
			t.spans[len(t.spans)-1].Len += t.width
			continue
		}
		t.spans = t.spans[:len(t.spans)+1]
		span := &t.spans[len(t.spans)-1]
		s.SetSpan(span, l.row*t.width, t.width)
		span.Scattered = true
		span.Arrays[rule.Grad] = s.Kernel.Grad.At(Address(t.sums), i*t.width)
	}
	return t.spans
}

// MostRowSpans returns how many spans RowSpans can give, until more rows are listed than ever before.
func (s *Slot) MostRowSpans() int { return cap(s.table.spans) }

// ZeroGrad clears the caller's gradient.
func (s *Slot) ZeroGrad() { clear(s.GradBytes(0, s.gradLen)) }

// forgetSpans lets go of the state that the spans point into.
func (t *table) forgetSpans() { clear(t.spans[:cap(t.spans)]) }
