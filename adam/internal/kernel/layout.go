package kernel

import (
	"unsafe"

	"github.com/simdop/simdop/adam/half"
)

// A Type is how a buffer's elements are stored.
type Type uint8

// The element types.
const (
	Float32 Type = iota
	Float64
	BFloat16
	Float16
)

func (t Type) String() string { return [...]string{"float32", "float64", "bfloat16", "float16"}[t] }

// Size returns the bytes in one element.
func (t Type) Size() int { return [...]int{4, 8, 2, 2}[t] }

// Bytes returns the memory of elements lo to hi of the buffer at p.
func (t Type) Bytes(p unsafe.Pointer, lo, hi int) []byte {
	return view[byte](p, lo*t.Size(), hi*t.Size())
}

// Load returns element i of the buffer at p, exactly.
func (t Type) Load(p unsafe.Pointer, i int) float64 {
	switch t {
	case Float32:
		return float64(*at[float32](p, i))
	case Float64:
		return *at[float64](p, i)
	case BFloat16:
		return float64(at[half.BFloat16](p, i).Float32())
	default:
		return float64(at[half.Float16](p, i).Float32())
	}
}

// Store rounds x to nearest and makes it element i of the buffer at p.
func (t Type) Store(p unsafe.Pointer, i int, x float64) {
	switch t {
	case Float32:
		*at[float32](p, i) = float32(x)
	case Float64:
		*at[float64](p, i) = x
	case BFloat16:
		*at[half.BFloat16](p, i) = half.ToBFloat16(float32(x))
	default:
		*at[half.Float16](p, i) = half.ToFloat16(float32(x))
	}
}

func at[T any](p unsafe.Pointer, i int) *T {
	return (*T)(unsafe.Add(p, uintptr(i)*unsafe.Sizeof(*new(T))))
}

func view[T any](p unsafe.Pointer, lo, hi int) []T {
	return unsafe.Slice((*T)(p), hi)[lo:]
}

// A Layout is how one parameter and its state are stored. Bfloat16 moments, and
// bfloat16 values with no master, are rounded stochastically.
type Layout struct {
	Value   Type // and of the gradient
	Moments Type
	Master  bool
}

// Layouts lists every layout that has kernels. It feeds the generator and the tests.
var Layouts = []Layout{
	{Float32, Float32, false},
	{Float64, Float64, false},
	{Float32, BFloat16, false},
	{BFloat16, Float32, true},
	{BFloat16, BFloat16, true},
	{BFloat16, Float32, false},
	{BFloat16, BFloat16, false},
	{Float16, Float32, true},
	{Float16, BFloat16, true},
}

func (l Layout) String() string {
	s := l.Value.String()
	if l.Master {
		s += "+master"
	}
	if l.Moments == BFloat16 {
		s += "+bfloat16moments"
	}
	return s
}

// Compute returns the type that the arithmetic is done in.
func (l Layout) Compute() Type {
	if l.Value == Float64 {
		return Float64
	}
	return Float32
}

// RoundsValue reports whether values are rounded stochastically.
func (l Layout) RoundsValue() bool { return l.Value == BFloat16 && !l.Master }

// Stochastic reports whether a step needs rounding noise.
func (l Layout) Stochastic() bool { return l.Moments == BFloat16 || l.RoundsValue() }
