package kernel

import (
	"math"
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

// The reference runs a rule's Go formula a tile at a time. A buffer that is stored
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
	tile[rule.Grad], tile[rule.Value] = load[T](t, rule.Grad, t.Coefs.shift), load[T](t, rule.Value, 0)
	for _, b := range t.Rule.State {
		if b.UsedWith(c.Flags) {
			tile[b.Role] = load[T](t, b.Role, 0)
		}
	}
	formula.Accumulate(c, tile)
	storeMoments(t, tile)
	if formula.Descend != nil {
		formula.Descend(c, tile)
	}
	store(t, rule.Value, tile[rule.Value])
}

// load returns the tile of one buffer, times 2^shift.
func load[T rule.Float](t tiler, r rule.Role, shift int) []T {
	f, p := t.Format(r), t.Arrays[r]
	if f == t.Compute() && shift == 0 {
		return unsafe.Slice((*T)(p), t.hi)[t.lo:]
	}
	tile := unsafe.Slice((*T)(unsafe.Pointer(&t.scratch[r])), t.hi-t.lo)
	for i := range tile {
		switch {
		case r == rule.Value && t.Master:
			tile[i] = T(Weight(f, f.Load(p, t.lo+i), format.Float32.Load(t.Arrays[Master], t.lo+i)))
		case f == format.Packed:
			tile[i] = T(Unpack(t.Arrays[rule.FirstMoment], t.lo+i, r))
		case shift != 0:
			tile[i] = T(math.Ldexp(f.Load(p, t.lo+i), shift))
		default:
			tile[i] = T(f.Load(p, t.lo+i))
		}
	}
	return tile
}

// Unpack returns one of the two moments of element i of a packed buffer.
func Unpack(pairs unsafe.Pointer, i int, r rule.Role) float32 {
	m, v := (*format.Pair)(format.Packed.At(pairs, i)).Moments()
	if r == rule.FirstMoment {
		return m
	}
	return v
}

func storeMoments[T rule.Float](t tiler, tile rule.Tile[T]) {
	if t.Moments != format.Packed {
		for _, b := range t.Rule.State {
			store(t, b.Role, tile[b.Role])
		}
		return
	}
	pairs := unsafe.Slice((*format.Pair)(t.Arrays[rule.FirstMoment]), t.hi)[t.lo:]
	for i := range pairs {
		pairs[i] = format.RandomPair(float32(tile[rule.FirstMoment][i]), float32(tile[rule.SecondMoment][i]), noiseBits(t.Key, t.lo+i))
	}
}

// store writes a tile back, and leaves it as it was rounded.
func store[T rule.Float](t tiler, r rule.Role, tile []T) {
	f, p := t.Format(r), t.Arrays[r]
	if f == t.Compute() {
		return
	}
	for i, x := range tile {
		if r == rule.Value && t.Master {
			format.Float32.Store(t.Arrays[Master], t.lo+i, float64(x))
			f.Store(p, t.lo+i, float64(x))
		} else {
			f.StoreRandom(p, t.lo+i, float64(x), noise(t.Key, t.lo+i, r))
			tile[i] = T(f.Load(p, t.lo+i))
		}
	}
}

// Weight returns the master copy, unless the value is not its rounded form: then
// the caller has changed the value, which wins. By the same rule, a master of zeros
// fills itself at its first step.
func Weight(f format.Format, value, master float64) float64 {
	if math.Float64bits(f.Round(master)) == math.Float64bits(value) {
		return master
	}
	return value
}
