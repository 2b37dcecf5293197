package kernel

import (
	"math"
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

// The reference runs a rule's Go formula a tile at a time. An array that is stored
// in the type of the arithmetic is used in place, and any other through scratch space.
const tileSize = 256

type scratch [rule.Roles][tileSize]float64 // or as many float32

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (k *Kernel) referenceStep(a *Args, lo, hi int, flags rule.Flags) {
	s := scratches.Get().(*scratch)
	for from := lo; from < hi; from += tileSize {
		t := tiler{k, a, s, from, min(from+tileSize, hi)}
		if k.Compute() == format.Float64 {
			stepTile(t, &k.Rule.F64, &a.Coefs.F64)
		} else {
			stepTile(t, &k.Rule.F32, &a.Coefs.F32)
		}
	}
	scratches.Put(s)
	if flags&ZeroGrad != 0 {
		clear(k.Grad.Bytes(a.Arrays[rule.Grad], lo, hi))
	}
}

// A tiler moves elements lo to hi between memory and a tile.
type tiler struct {
	*Kernel
	*Args
	scratch *scratch
	lo, hi  int
}

func stepTile[T rule.Float](t tiler, formula *rule.Formula[T], c *rule.Coefs[T]) {
	var tile rule.Tile[T]
	tile[rule.Grad] = load[T](t, rule.Grad, t.Coefs.shift)
	tile[rule.Value] = load[T](t, rule.Value, 0)
	for _, array := range t.Rule.State {
		if array.UsedWith(c.Flags) {
			tile[array.Role] = load[T](t, array.Role, 0)
		}
	}
	formula.Accumulate(c, tile)
	storeMoments(t, tile)
	if formula.Descend != nil {
		formula.Descend(c, tile)
	}
	store(t, rule.Value, tile[rule.Value])
}

// load returns the tile of one array, times 2^shift.
func load[T rule.Float](t tiler, r rule.Role, shift int) []T {
	f := t.Format(r)
	p := t.Arrays[r]
	if f == t.Compute() && shift == 0 {
		return unsafe.Slice((*T)(p), t.hi)[t.lo:]
	}
	tile := unsafe.Slice((*T)(unsafe.Pointer(&t.scratch[r])), t.hi-t.lo)
	for i := range tile {
		switch {
		case r == rule.Value && t.Master:
			tile[i] = T(Weight(f, f.Load(p, t.lo+i), format.Float32.Load(t.Arrays[Master], t.lo+i)))
		case f.IsPair():
			tile[i] = T(loadMoment(f, t.Arrays[rule.FirstMoment], t.lo+i, r))
		case shift != 0:
			tile[i] = T(math.Ldexp(f.Load(p, t.lo+i), shift))
		default:
			tile[i] = T(f.Load(p, t.lo+i))
		}
	}
	return tile
}

// loadMoment returns one of the two moments of element i of an array of pairs, as a step has it.
func loadMoment(f format.Format, pairs unsafe.Pointer, i int, r rule.Role) float32 {
	m, v := f.LoadPair(pairs, i)
	if r == rule.FirstMoment {
		return m * format.PairUnit
	}
	return v
}

func storeMoments[T rule.Float](t tiler, tile rule.Tile[T]) {
	if !t.Moments.IsPair() {
		for _, array := range t.Rule.State {
			store(t, array.Role, tile[array.Role])
		}
		return
	}
	m, v := tile[rule.FirstMoment], tile[rule.SecondMoment]
	for i := range m {
		t.Moments.StoreRandomPair(t.Arrays[rule.FirstMoment], t.lo+i, float32(m[i])/format.PairUnit, float32(v[i]), KeyFrom(t.Key, t.lo+i))
	}
}

// store writes a tile back, and leaves the rounded numbers in it. An optional array that
// is not in use has an empty tile.
func store[T rule.Float](t tiler, r rule.Role, tile []T) {
	f := t.Format(r)
	p := t.Arrays[r]
	if f == t.Compute() {
		return
	}
	for i, x := range tile {
		if r == rule.Value && t.Master {
			format.Float32.Store(t.Arrays[Master], t.lo+i, float64(x))
			f.Store(p, t.lo+i, float64(x))
		} else {
			f.StoreRandom(p, t.lo+i, float64(x), noise(KeyFrom(t.Key, t.lo+i), r))
			tile[i] = T(f.Load(p, t.lo+i))
		}
	}
}

// Weight returns the master copy, unless the value is not its rounded form: then
// the caller has changed the value, which wins. So a new master copy can start as zeros:
// its first step takes the value.
func Weight(f format.Format, value, master float64) float64 {
	if math.Float64bits(f.Round(master)) == math.Float64bits(value) {
		return master
	}
	return value
}
