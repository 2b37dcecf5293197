package checkpoint

import (
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

// This file says which tensors load into which formats.

// FormatOf returns the format of t's elements, if there is one.
func FormatOf(t *Tensor) (format.Format, bool) { return format.OfDType(string(t.DType)) }

// CheckType lets floats load into one another, and anything else only into its own format.
func CheckType(t *Tensor, to format.Format) error {
	from, known := FormatOf(t)
	bothFloats := from.IsFloat() && to.IsFloat()
	if !known || from != to && !bothFloats {
		return Errorf("tensor %q is %s, which does not load into %v", t.Name, t.DType, to)
	}
	return nil
}

// MayNotFit reports whether [CheckNumbers] could refuse anything.
func MayNotFit(from, to format.Format) bool { return from.Max() > to.Max() || from == format.Bool }

// CheckNumbers refuses a piece of t with a number that a format cannot hold.
func CheckNumbers(t *Tensor, piece []byte, to format.Format) error {
	from, _ := FormatOf(t)
	if from == format.Bool && slices.Max(piece) > 1 {
		return Errorf("tensor %q has a bool that is neither 0 nor 1", t.Name)
	}
	x, found := kernel.FindOverflow(unsafe.Pointer(unsafe.SliceData(piece)), from, len(piece)/from.Size(), to)
	if found {
		return Errorf("tensor %q has %v, which overflows %v", t.Name, x, to)
	}
	return nil
}
