package adam

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/sweep"
)

// A table is what a slot has for a [Table]. Each step sums its gradients by row, and
// makes a span of each run of rows. The slices grow with the rows listed, and are kept.
type table struct {
	rows      *[]int
	width     int
	copy, add *kernel.Mover // from the caller's gradients to the sums

	order, spare []listing
	sums         []uint64     // float32 or float64
	whole        sweep.Span   // the sums as one tensor, for the norm
	spans        []sweep.Span // for the update
}

// A listing is a row, and its index in Rows.
type listing struct{ row, index int }

// check validates the rows that go with a gradient of so many elements.
func (t *table) check(gradLength, valueLength int) error {
	rows, height := *t.rows, valueLength/t.width
	if gradLength%t.width != 0 || gradLength/t.width != len(rows) {
		return errorf(ErrLength, "grad has %d elements, and there are %d rows of %d", gradLength, len(rows), t.width)
	}
	for i, row := range rows {
		if row < 0 || row >= height {
			return errorf(ErrLength, "Rows[%d] is %d, and the table has %d rows", i, row, height)
		}
	}
	return nil
}

// sort orders the listings by row, and keeps repeats in their order. It is a radix
// sort, since comparing would take a third of a step's time.
func (t *table) sort() {
	rows, all := *t.rows, 0
	t.order, t.spare = slices.Grow(t.order[:0], len(rows)), slices.Grow(t.spare[:0], len(rows))[:len(rows)]
	for i, row := range rows {
		t.order, all = append(t.order, listing{row, i}), all|row
	}
	for shift := 0; shift < bits.Len(uint(all)); shift += 8 {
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

// gather sums the gradients of s by row, in ascending order, and leaves each row once in t.order.
func (t *table) gather(s *slot) {
	t.sort()
	sums, from := t.add.To, t.add.From
	t.sums = slices.Grow(t.sums[:0], (len(t.order)*t.width*sums.Size()+7)/8)
	t.spans = slices.Grow(t.spans[:0], len(t.order))
	distinct := t.order[:0]
	for _, l := range t.order {
		move := t.add
		if len(distinct) == 0 || distinct[len(distinct)-1].row != l.row {
			move, distinct = t.copy, append(distinct, l)
		}
		move.Run(sums.At(address(t.sums), (len(distinct)-1)*t.width), from.At(s.Arrays[rule.Grad], l.index*t.width), t.width)
	}
	t.order, t.whole = distinct, sweep.Span{Kernel: s.Kernel, Len: len(distinct) * t.width}
	t.whole.Arrays[rule.Grad] = unsafe.Pointer(unsafe.SliceData(t.sums))
}

// lineUp adds the gathered rows to a sweep, once s has its state and its coefficients.
func (t *table) lineUp(s *slot, line *sweep.Sweep) {
	t.spans = t.spans[:0]
	for i, l := range t.order {
		if i > 0 && t.order[i-1].row == l.row-1 {
			t.spans[len(t.spans)-1].Len += t.width
			continue
		}
		t.spans = append(t.spans, sweep.Span{Kernel: s.Kernel, Len: t.width, Scattered: true})
		span := &t.spans[len(t.spans)-1]
		s.Kernel.From(&span.Args, &s.Args, l.row*t.width)
		span.Arrays[rule.Grad] = s.Kernel.Grad.At(t.whole.Arrays[rule.Grad], i*t.width)
	}
	for i := range t.spans {
		line.Add(&t.spans[i])
	}
}
