// Package format holds the ways to store a number in memory.
package format

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/simdop/simdop/adam/half"
)

// A Format is how an array's elements are stored.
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

	// These are only ever read from a model.
	Float8E4M3
	Float8E5M2
)

// Count is the number of formats.
const Count = Format(len(table))

// An entry is all that there is to know of a format. A function is nil where the
// format has no use for it.
type entry struct {
	name   string
	dtype  string       // as safetensors spells it; empty for a private format
	plain  Format       // of a private format: the one that its numbers are saved and shown in
	goType reflect.Type // of an element, if Go code holds any
	size   int
	max    float64 // the largest finite number; 0 for what is no float

	load        func(unsafe.Pointer) float64
	store       func(unsafe.Pointer, float64) // rounds to nearest even
	storeRandom func(p unsafe.Pointer, x float32, noise uint16)
	round       func(float64) float64 // as storing and loading would

	// A format with both of Adam's moments in each element has these for load and store.
	loadPair        func(unsafe.Pointer) (m, v float32)
	storePair       func(p unsafe.Pointer, m, v float32)
	storeRandomPair func(p unsafe.Pointer, m, v float32, noise uint32)
}

var table = [...]entry{
	Float32: {
		name: "float32", dtype: "F32", goType: reflect.TypeFor[float32](), size: 4, max: math.MaxFloat32,
		load:  load[float32],
		store: func(p unsafe.Pointer, x float64) { *(*float32)(p) = float32(x) },
		round: func(x float64) float64 { return float64(float32(x)) },
	},
	Float64: {
		name: "float64", dtype: "F64", goType: reflect.TypeFor[float64](), size: 8, max: math.MaxFloat64,
		load:  load[float64],
		store: func(p unsafe.Pointer, x float64) { *(*float64)(p) = x },
		round: func(x float64) float64 { return x },
	},
	BFloat16: {
		name: "bfloat16", dtype: "BF16", goType: reflect.TypeFor[half.BFloat16](), size: 2, max: 0x1.fep127,
		load:  func(p unsafe.Pointer) float64 { return float64((*half.BFloat16)(p).Float32()) },
		store: func(p unsafe.Pointer, x float64) { *(*half.BFloat16)(p) = half.ToBFloat16(float32(x)) },
		round: func(x float64) float64 { return float64(half.ToBFloat16(float32(x)).Float32()) },
		storeRandom: func(p unsafe.Pointer, x float32, noise uint16) {
			if x != x { // Noise could carry into a NaN's sign. x is a quiet NaN, so its upper half is one too.
				noise = 0
			}
			*(*uint16)(p) = uint16((math.Float32bits(x) + uint32(noise)) >> 16)
		},
	},
	Float16: {
		name: "float16", dtype: "F16", goType: reflect.TypeFor[half.Float16](), size: 2, max: 65504,
		load:  func(p unsafe.Pointer) float64 { return float64((*half.Float16)(p).Float32()) },
		store: func(p unsafe.Pointer, x float64) { *(*half.Float16)(p) = half.ToFloat16(float32(x)) },
		round: func(x float64) float64 { return float64(half.ToFloat16(float32(x)).Float32()) },
	},
	Packed: {
		name: "packed", plain: Float32, goType: reflect.TypeFor[Pair](), size: 2, max: PairTop / PairScale,
		round:           roundV,
		loadPair:        func(p unsafe.Pointer) (m, v float32) { return (*Pair)(p).Moments() },
		storePair:       func(p unsafe.Pointer, m, v float32) { *(*Pair)(p) = NearestPair(m, v) },
		storeRandomPair: func(p unsafe.Pointer, m, v float32, noise uint32) { *(*Pair)(p) = RandomPair(m, v, noise) },
	},
	Int8:  {name: "int8", dtype: "I8", goType: reflect.TypeFor[int8](), size: 1},
	Int16: {name: "int16", dtype: "I16", goType: reflect.TypeFor[int16](), size: 2},
	Int32: {name: "int32", dtype: "I32", goType: reflect.TypeFor[int32](), size: 4, load: load[int32]},
	Int64: {name: "int64", dtype: "I64", goType: reflect.TypeFor[int64](), size: 8, load: load[int64]},
	Uint8: {name: "uint8", dtype: "U8", goType: reflect.TypeFor[uint8](), size: 1},
	Bool:  {name: "bool", dtype: "BOOL", goType: reflect.TypeFor[bool](), size: 1},

	Float8E4M3: {name: "float8E4M3", dtype: "F8_E4M3", size: 1, max: 448, load: loadE4M3},
	Float8E5M2: {name: "float8E5M2", dtype: "F8_E5M2", size: 1, max: 57344, load: loadE5M2},
}

func load[T float32 | float64 | int32 | int64](p unsafe.Pointer) float64 { return float64(*(*T)(p)) }

// Of returns the format whose elements have the type T.
func Of[T any]() Format {
	goType := reflect.TypeFor[T]()
	for f := range Count {
		if table[f].goType == goType {
			return f
		}
	}
	panic("format: no format has elements of type " + goType.String())
}

func (f Format) String() string { return table[f].name }

// DType returns f's name in a safetensors file.
func (f Format) DType() string { return table[f].dtype }

// OfDType returns the format that has the given name in a safetensors file.
func OfDType(dtype string) (Format, bool) {
	for f := range Count {
		if table[f].dtype == dtype && dtype != "" {
			return f, true
		}
	}
	return 0, false
}

// Plain returns the format in which f's numbers are saved and shown: f, unless it is private.
func (f Format) Plain() Format {
	if table[f].dtype == "" {
		return table[f].plain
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

// At returns the address of element i of the array at p.
func (f Format) At(p unsafe.Pointer, i int) unsafe.Pointer { return unsafe.Add(p, i*f.Size()) }

// Bytes returns the memory of elements lo to hi of the array at p.
func (f Format) Bytes(p unsafe.Pointer, lo, hi int) []byte {
	return unsafe.Slice((*byte)(p), hi*f.Size())[lo*f.Size():]
}

// Load returns element i of the array at p, exactly.
func (f Format) Load(p unsafe.Pointer, i int) float64 { return table[f].load(f.At(p, i)) }

// Store rounds x to nearest even, and makes it element i of the array at p. It
// goes to 16 bits through float32.
func (f Format) Store(p unsafe.Pointer, i int, x float64) { table[f].store(f.At(p, i), x) }

// Round returns what Load would after Store.
func (f Format) Round(x float64) float64 { return table[f].round(x) }

// Stochastic reports whether a step rounds to f at random.
func (f Format) Stochastic() bool {
	return table[f].storeRandom != nil || table[f].storeRandomPair != nil
}

// StoreRandom is Store, but a stochastic format rounds x up or down at random, so that
// the result is x on average.
func (f Format) StoreRandom(p unsafe.Pointer, i int, x float64, noise uint16) {
	if table[f].storeRandom == nil {
		f.Store(p, i, x)
		return
	}
	table[f].storeRandom(f.At(p, i), float32(x), noise)
}

// IsPair reports whether each element of f holds both of Adam's moments.
func (f Format) IsPair() bool { return table[f].loadPair != nil }

// LoadPair is Load for a format of pairs.
func (f Format) LoadPair(p unsafe.Pointer, i int) (m, v float32) {
	return table[f].loadPair(f.At(p, i))
}

// StorePair is Store for a format of pairs. It rounds to nearest.
func (f Format) StorePair(p unsafe.Pointer, i int, m, v float32) {
	table[f].storePair(f.At(p, i), m, v)
}

// StoreRandomPair is StoreRandom for a format of pairs.
func (f Format) StoreRandomPair(p unsafe.Pointer, i int, m, v float32, noise uint32) {
	table[f].storeRandomPair(f.At(p, i), m, v, noise)
}
