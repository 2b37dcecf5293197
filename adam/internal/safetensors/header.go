// Package safetensors reads and writes the header of a safetensors file: its
// length in eight little-endian bytes, and then JSON that says where each tensor
// lies in the data after it. The data is left to the caller, to stream.
package safetensors

import (
	"math"
	"slices"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
	"github.com/simdop/simdop/adam/internal/fault"
)

// The limits of a header. The first is that of the format's own library. The
// others bound what costs many times more in memory than in the file.
const (
	MaxHeader     = 100_000_000 // bytes of JSON
	MaxMeta       = 1 << 20     // entries of metadata
	MaxDimensions = 10_000_000  // of all shapes together
	MaxKeys       = 2_000_000   // of an object and those around it; no header has room for so many tensors
)

// MetaKey is the one key of a header that is not a tensor's name.
const MetaKey = "__metadata__"

// A DType is the type of a tensor's elements.
type DType string

// bits returns the size of one element, or 0 for a type that the format lacks.
func (d DType) bits() int64 {
	switch d {
	case "F64", "I64", "U64", "C64":
		return 64
	case "F32", "I32", "U32":
		return 32
	case "F16", "BF16", "I16", "U16":
		return 16
	case "BOOL", "I8", "U8", "F8_E5M2", "F8_E4M3", "F8_E8M0", "F8_E5M2FNUZ", "F8_E4M3FNUZ":
		return 8
	case "F6_E2M3", "F6_E3M2":
		return 6
	case "F4":
		return 4
	}
	return 0
}

// IsNarrowFloat reports whether d is a float of 8 bits or fewer, as quantized models have.
func (d DType) IsNarrowFloat() bool { return 0 < d.bits() && d.bits() <= 8 && d[0] == 'F' }

// Size returns the bytes in one element, or 1 if it takes less.
func (d DType) Size() int { return int(max(d.bits()/8, 1)) }

// A Tensor describes one tensor of a file.
type Tensor struct {
	Name    string
	DType   DType
	Shape   []int64
	Offsets [2]int64 // its bytes, counted from the end of the header
}

// NewTensor returns a tensor at the start of the data. Its elements must be whole bytes.
func NewTensor(name string, dtype DType, shape []int64) *Tensor {
	t := &Tensor{Name: name, DType: dtype, Shape: shape}
	t.Offsets[1] = t.Elements() * int64(dtype.Size())
	return t
}

// PlaceAt moves t's data to start at an offset, and returns where it then ends.
func (t *Tensor) PlaceAt(start int64) (end int64) {
	t.Offsets = [2]int64{start, start + t.Bytes()}
	return t.Offsets[1]
}

// Bytes returns the size of t's data.
func (t *Tensor) Bytes() int64 { return t.Offsets[1] - t.Offsets[0] }

// Elements returns the product of t's shape, or -1 if a dimension is negative or the product too large.
func (t *Tensor) Elements() int64 {
	if slices.ContainsFunc(t.Shape, func(d int64) bool { return d < 0 }) {
		return -1
	}
	if slices.Contains(t.Shape, 0) {
		return 0
	}
	n := int64(1)
	for _, d := range t.Shape {
		if d > math.MaxInt64/64/n {
			return -1
		}
		n *= d
	}
	return n
}

// InNameOrder returns the tensors, sorted by name.
func InNameOrder(tensors []*Tensor) []*Tensor {
	sorted := slices.Clone(tensors)
	slices.SortFunc(sorted, func(a, b *Tensor) int { return strings.Compare(a.Name, b.Name) })
	return sorted
}

// A FormatError says why a file cannot be read, or a header written.
type FormatError string

func (e FormatError) Error() string { return string(e) }
func (e FormatError) Unwrap() error { return fault.ErrCheckpoint }

// Errorf returns a [FormatError] of bounded length.
func Errorf(format string, args ...any) error { return FormatError(brief.Sprintf(format, args...)) }

var (
	errMaxMeta       = Errorf("the metadata has over %d entries, which is the limit", MaxMeta)
	errMaxDimensions = Errorf("the shapes have over %d dimensions in all, which is the limit", MaxDimensions)
)
