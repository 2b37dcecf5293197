package kernel

import (
	"slices"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/simd"
)

// A Move takes numbers from one array to another. It rounds to nearest even.
type Move struct {
	To, From format.Format
	Mode
}

// A Mode is how a move writes.
type Mode uint8

// The modes.
const (
	Set    Mode = iota
	Add         // to what is there
	Stream      // as Set, but past the caches, which saves reading a large array that is only written
)

// Moves lists those that have kernels. It feeds the generator and the tests.
var Moves = []Move{
	{format.Float32, format.BFloat16, Set}, {format.BFloat16, format.Float32, Set},
	{format.Float32, format.Float16, Set}, {format.Float16, format.Float32, Set},
	{format.Float16, format.BFloat16, Set}, {format.BFloat16, format.Float16, Set},
	{format.Float32, format.Float64, Set}, {format.Float64, format.Float32, Set},

	{format.Float32, format.Float32, Add}, {format.Float64, format.Float64, Add},
	{format.Float32, format.BFloat16, Add}, {format.Float32, format.Float16, Add},

	{format.Float32, format.BFloat16, Stream}, {format.BFloat16, format.Float32, Stream},
	{format.Float32, format.Float16, Stream}, {format.Float16, format.Float32, Stream},

	{format.Float32, format.Float8E4M3, Set}, {format.Float32, format.Float8E4M3, Stream},
	{format.Float32, format.Float8E5M2, Set}, {format.Float32, format.Float8E5M2, Stream},
	{format.BFloat16, format.Float8E4M3, Set}, {format.BFloat16, format.Float8E4M3, Stream},
	{format.BFloat16, format.Float8E5M2, Set}, {format.BFloat16, format.Float8E5M2, Stream},
}

// Compute returns the type that m works in.
func (m Move) Compute() format.Format {
	if m.To == format.Float64 || m.From == format.Float64 {
		return format.Float64
	}
	return format.Float32
}

// goesThroughFloat32 reports whether m has no kernel, and is made of two moves that do.
func (m Move) goesThroughFloat32() bool {
	hasFloat32 := m.To == format.Float32 || m.From == format.Float32
	return m.Mode == Set && !hasFloat32 && !slices.Contains(Moves, m)
}

// A moveFunc moves elements lo to hi, a positive multiple of its lanes.
type moveFunc func(to unsafe.Pointer, lo, hi int, from unsafe.Pointer)

// A Mover is the code of one target for one move.
type Mover struct {
	Move
	lanes      int
	body, tail moveFunc
}

// MoverFor is [For] for a move between any two float formats, or from a format to itself.
func MoverFor(t simd.Target, m Move) *Mover {
	if m.Mode == Stream && !slices.Contains(Moves, m) {
		m.Mode = Set
	}
	k := ReferenceMover(m)
	if m.To == m.From && m.Mode != Add {
		k.body = func(to unsafe.Pointer, lo, hi int, from unsafe.Pointer) {
			copy(m.To.Bytes(to, lo, hi), m.To.Bytes(from, lo, hi))
		}
	} else if m.goesThroughFloat32() {
		first := MoverFor(t, Move{To: format.Float32, From: m.From})
		second := MoverFor(t, Move{To: m.To, From: format.Float32})
		k.body = throughFloat32(first, second)
	}
	scalar := assembly[simd.Scalar].moves[m]
	if scalar != nil {
		k.tail = scalar
	}
	best, ok := pick(assembly, t, func(r routines) bool { return r.moves[m] != nil })
	if ok {
		k.body = best.moves[m]
		k.lanes = best.lanes(m.Compute())
	}
	return k
}

// ReferenceMover returns the mover in portable Go. The sum of two float32 numbers,
// rounded to float64 and again to float32, is the correctly rounded one.
func ReferenceMover(m Move) *Mover {
	move := func(to unsafe.Pointer, lo, hi int, from unsafe.Pointer) {
		for i := lo; i < hi; i++ {
			x := m.From.Load(from, i)
			if m.Mode == Add {
				x += m.To.Load(to, i)
			}
			m.To.Store(to, i, x)
		}
	}
	return &Mover{m, 1, move, move}
}

func throughFloat32(first, second *Mover) moveFunc {
	return func(to unsafe.Pointer, lo, hi int, from unsafe.Pointer) {
		s := scratches.Get().(*scratch)
		const room = int(unsafe.Sizeof(*s) / 4)
		for i := lo; i < hi; i += room {
			n := min(room, hi-i)
			first.Run(unsafe.Pointer(s), first.From.At(from, i), n)
			second.Run(second.To.At(to, i), unsafe.Pointer(s), n)
		}
		scratches.Put(s)
	}
}

// Run moves n elements.
func (k *Mover) Run(to, from unsafe.Pointer, n int) {
	raceMove(k.Move, to, from, n)
	head := 0 // a stream writes whole cache lines, so these elements come before its first
	for k.Mode == Stream && head < n && uintptr(k.To.At(to, head))%64 != 0 {
		head++
	}
	if head > 0 {
		k.tail(to, 0, head, from)
	}
	whole := head + (n-head)&-k.lanes
	for lo := head; lo < whole; lo += Block {
		k.body(to, lo, min(lo+Block, whole), from)
	}
	if whole < n {
		k.tail(to, whole, n, from)
	}
}
