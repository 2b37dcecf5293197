// Package format holds the ways to store a number in memory.
package format

import (
	"math"
	"unsafe"

	"github.com/simdop/simdop/adam/half"
)

// A Format is how a buffer's elements are stored.
type Format uint8

// The formats.
const (
	Float32 Format = iota
	Float64
	BFloat16
	Float16
	Packed // two numbers in each element; see [Pair]

	// These are only ever saved and loaded.
	Int8
	Int16
	Int32
	Int64
	Uint8
	Bool
)

var table = [...]struct {
	name  string
	dtype string // as safetensors spells it
	size  int
	max   float64 // the largest finite number; 0 for what is no float
	load  func(unsafe.Pointer) float64
	store func(unsafe.Pointer, float64) // rounds to nearest even
	round func(float64) float64         // as storing and loading would

	// storeRandom rounds stochastically. It is nil for a format that never does.
	storeRandom func(p unsafe.Pointer, x float32, noise uint16)
}{
	Float32: {
		name: "float32", dtype: "F32", size: 4, max: math.MaxFloat32,
		load:  func(p unsafe.Pointer) float64 { return float64(*(*float32)(p)) },
		store: func(p unsafe.Pointer, x float64) { *(*float32)(p) = float32(x) },
		round: func(x float64) float64 { return float64(float32(x)) },
	},
	Float64: {
		name: "float64", dtype: "F64", size: 8, max: math.MaxFloat64,
		load:  func(p unsafe.Pointer) float64 { return *(*float64)(p) },
		store: func(p unsafe.Pointer, x float64) { *(*float64)(p) = x },
		round: func(x float64) float64 { return x },
	},
	BFloat16: {
		name: "bfloat16", dtype: "BF16", size: 2, max: 0x1.fep127,
		load:  func(p unsafe.Pointer) float64 { return float64((*half.BFloat16)(p).Float32()) },
		store: func(p unsafe.Pointer, x float64) { *(*half.BFloat16)(p) = half.ToBFloat16(float32(x)) },
		round: func(x float64) float64 { return float64(half.ToBFloat16(float32(x)).Float32()) },
		storeRandom: func(p unsafe.Pointer, x float32, noise uint16) {
			if x != x { // the noise could carry into its sign. Arithmetic has made it quiet, so it stays a NaN.
				noise = 0
			}
			*(*uint16)(p) = uint16((math.Float32bits(x) + uint32(noise)) >> 16)
		},
	},
	Float16: {
		name: "float16", dtype: "F16", size: 2, max: 65504,
		load:  func(p unsafe.Pointer) float64 { return float64((*half.Float16)(p).Float32()) },
		store: func(p unsafe.Pointer, x float64) { *(*half.Float16)(p) = half.ToFloat16(float32(x)) },
		round: func(x float64) float64 { return float64(half.ToFloat16(float32(x)).Float32()) },
	},
	Packed: {name: "packed", size: 2, max: PairTop / PairScale, round: roundV},
	Int8:   {name: "int8", dtype: "I8", size: 1},
	Int16:  {name: "int16", dtype: "I16", size: 2},
	Int32:  {name: "int32", dtype: "I32", size: 4, load: func(p unsafe.Pointer) float64 { return float64(*(*int32)(p)) }},
	Int64:  {name: "int64", dtype: "I64", size: 8, load: func(p unsafe.Pointer) float64 { return float64(*(*int64)(p)) }},
	Uint8:  {name: "uint8", dtype: "U8", size: 1},
	Bool:   {name: "bool", dtype: "BOOL", size: 1},
}

func (f Format) String() string { return table[f].name }

// DType returns f's name in a safetensors file.
func (f Format) DType() string { return table[f].dtype }

// OfDType returns the format that has the given name in a safetensors file.
func OfDType(dtype string) (Format, bool) {
	for f := range table {
		if table[f].dtype == dtype && dtype != "" {
			return Format(f), true
		}
	}
	return 0, false
}

// Plain returns the format in which f's numbers are saved and shown: f, unless it is private.
func (f Format) Plain() Format {
	if f == Packed {
		return Float32
	}
	return f
}

// Size returns the bytes in one element.
func (f Format) Size() int { return table[f].size }

// IsFloat reports whether f holds floating-point numbers.
func (f Format) IsFloat() bool { return f.Max() > 0 }

// Max returns the largest finite number of a float format.
func (f Format) Max() float64 { return table[f].max }

// Loads reports whether [Format.Load] reads f: the floats, and the integers that may hold a count.
func (f Format) Loads() bool { return table[f].load != nil }

// At returns the address of element i of the buffer at p.
func (f Format) At(p unsafe.Pointer, i int) unsafe.Pointer { return unsafe.Add(p, i*f.Size()) }

// Bytes returns the memory of elements lo to hi of the buffer at p.
func (f Format) Bytes(p unsafe.Pointer, lo, hi int) []byte {
	return unsafe.Slice((*byte)(p), hi*f.Size())[lo*f.Size():]
}

// Load returns element i of the buffer at p, exactly.
func (f Format) Load(p unsafe.Pointer, i int) float64 { return table[f].load(f.At(p, i)) }

// Store rounds x to nearest even, and makes it element i of the buffer at p. It
// goes to 16 bits through float32.
func (f Format) Store(p unsafe.Pointer, i int, x float64) { table[f].store(f.At(p, i), x) }

// Round returns what Load would after Store.
func (f Format) Round(x float64) float64 { return table[f].round(x) }

// Stochastic reports whether a step rounds to f at random.
func (f Format) Stochastic() bool { return table[f].storeRandom != nil || f == Packed }

// StoreRandom is Store, but a stochastic format takes the neighbour that is further
// from zero with a probability of how far x is towards it.
func (f Format) StoreRandom(p unsafe.Pointer, i int, x float64, noise uint16) {
	if storeRandom := table[f].storeRandom; storeRandom != nil {
		storeRandom(f.At(p, i), float32(x), noise)
	} else {
		f.Store(p, i, x)
	}
}
