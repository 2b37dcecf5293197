package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/simd"
)

// onEachKernel runs test on the assembly of each target and layout.
func onEachKernel(t *testing.T, layouts []Layout, test func(*testing.T, Kernel)) {
	for _, target := range simd.All() {
		t.Run(target.String(), func(t *testing.T) {
			if err := target.Check(); err != nil {
				t.Skip(err)
			}
			if !HasAssembly(target) {
				t.Skip("this build has no assembly")
			}
			for _, l := range layouts {
				t.Run(l.String(), func(t *testing.T) { test(t, For(target, l)) })
			}
		})
	}
}

// The buffers of a step, in the order of Args.
const value, grad, first, second, most, master = 0, 1, 2, 3, 4, 5

type memory [6][]byte

func (l Layout) types() [6]Type {
	return [6]Type{l.Value, l.Value, l.Moments, l.Moments, l.Moments, Float32}
}

func (m *memory) at(buffer int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(m[buffer])) }

func (m *memory) args(c *Coefs) *Args {
	return &Args{m.at(value), m.at(grad), m.at(first), m.at(second), m.at(most), m.at(master), c, 0xfeed_5eed}
}

func (m memory) clone() memory {
	for i := range m {
		m[i] = slices.Clone(m[i])
	}
	return m
}

// awkward mostly returns an ordinary number, and otherwise one from anywhere in
// the range, beside a floor, or not finite.
func awkward(r *rand.Rand, t Type) float64 {
	x := r.NormFloat64()
	switch r.IntN(12) {
	case 0:
		edges := []float64{0, math.Inf(1), math.NaN(), MinNormal32, MomentFloor32, MinNormal64, MomentFloor64, math.MaxFloat32, 65504, 1e-20}
		return math.Copysign(edges[r.IntN(len(edges))]*(1+float64(r.IntN(3)-1)*0x1p-23), x)
	case 1, 2:
		span := map[Type]int{Float32: 150, Float64: 1075, BFloat16: 150, Float16: 26}[t]
		return math.Ldexp(x, r.IntN(2*span)-span)
	}
	return x
}

func randomMemory(r *rand.Rand, l Layout, n int) (m memory) {
	for b, t := range l.types() {
		m[b] = make([]byte, n*t.Size())
		for i := range n {
			x := awkward(r, t)
			if b == second || b == most {
				x = math.Abs(x)
			}
			t.Store(m.at(b), i, x)
		}
	}
	for i := range n {
		if l.Master && r.IntN(4) > 0 { // the others are as if the caller had changed them
			l.Value.Store(m.at(value), i, Float32.Load(m.at(master), i))
		}
	}
	return m
}

// variant gives every combination of flags as n counts up to variants.
func variant(n int) *Coefs {
	h := Hyper{LR: 0.01, Beta1: 0.9, Beta2: 0.999, Eps: 1e-8, WeightDecay: 0.1,
		Decoupled: n&1 == 0, AMSGrad: n&2 != 0, Maximize: n%3 == 0}
	c := new(Coefs)
	c.Set(&h, int64(n+1), Scale{Factor: []float64{1, 0.37, 1, 0x1p-40, 1}[n%5]}, Flags(n)&(ZeroGrad|Prefetch))
	return c
}

const variants = 8

func wantSame(t *testing.T, l Layout, got, want memory, context string) {
	t.Helper()
	for b, typ := range l.types() {
		if slices.Equal(got[b], want[b]) {
			continue
		}
		for i := range len(want[b]) / typ.Size() {
			if g, w := typ.Load(got.at(b), i), typ.Load(want.at(b), i); !sameNumber(g, w) {
				t.Fatalf("%s: buffer %d, element %d is %x, want %x", context, b, i, g, w)
			}
		}
	}
}

func sameNumber(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// longest passes, by two vectors, the length at which the widest kernel's steady loop starts.
const longest = 180

// The reference touches only lo to hi, so comparing whole buffers also shows that
// the neighbours, and the buffers that are only read, are left alone.
func TestStepEqualsReference(t *testing.T) {
	onEachKernel(t, Layouts, func(t *testing.T, k Kernel) {
		r, reference := rand.New(rand.NewPCG(1, 2)), Reference(k.Layout)
		check := func(start memory, lo, n, v int) {
			got, want := start.clone(), start.clone()
			k.Step(got.args(variant(v)), lo, lo+n)
			reference.Step(want.args(variant(v)), lo, lo+n)
			wantSame(t, k.Layout, got, want, fmt.Sprintf("%d elements from %d, variant %d", n, lo, v))
		}
		for n := range longest {
			start := randomMemory(r, k.Layout, n+48)
			for lo := range 32 { // every alignment within a cache line
				if !testing.Short() || (lo+n)%8 == 0 {
					check(start, lo, n, lo+n)
				}
			}
		}
		start := randomMemory(r, k.Layout, Block+32)
		for v := range variants {
			check(start, v, Block-4+v, v)
		}
	})
}

// Random masters almost never fall on a tie, so here each one is on or beside one.
func TestStepRoundsEveryEdgeAsReference(t *testing.T) {
	withMaster := slices.DeleteFunc(slices.Clone(Layouts), func(l Layout) bool { return !l.Master })
	onEachKernel(t, withMaster, func(t *testing.T, k Kernel) {
		const n = 3 << 16
		var got memory
		for b, typ := range k.types() {
			got[b] = make([]byte, n*typ.Size())
		}
		for i := range n {
			pair := [2]uint16{uint16(i / 3), uint16(i/3 + 1)}
			tie := float32((k.Value.Load(unsafe.Pointer(&pair), 0) + k.Value.Load(unsafe.Pointer(&pair), 1)) / 2)
			x := float64(math.Float32frombits(math.Float32bits(tie) + uint32(i%3) - 1))
			Float32.Store(got.at(master), i, x)
			k.Value.Store(got.at(value), i, x)
		}
		var still Coefs
		still.Set(&Hyper{Eps: 1}, 1, Scale{Factor: 1}, 0)
		want, reference := got.clone(), Reference(k.Layout)
		k.Step(got.args(&still), 0, n)
		reference.Step(want.args(&still), 0, n)
		wantSame(t, k.Layout, got, want, "a step that moves nothing")
	})
}

func TestSumSquaresEqualsReference(t *testing.T) {
	onEachKernel(t, Layouts, func(t *testing.T, k Kernel) {
		r, reference := rand.New(rand.NewPCG(3, 4)), Reference(k.Layout)
		for n := range longest {
			lo := n % 32
			var m memory
			m[grad] = make([]byte, (lo+n+1)*k.Value.Size())
			for i := range lo + n + 1 {
				x := r.NormFloat64()
				if n%3 == 0 {
					x = awkward(r, k.Value)
				}
				k.Value.Store(m.at(grad), i, x)
			}
			if got, want := k.SumSquares(m.at(grad), lo, lo+n), reference.SumSquares(m.at(grad), lo, lo+n); !sameNumber(got, want) {
				t.Fatalf("%d elements from %d: got %x, want %x", n, lo, got, want)
			}
		}
	})
}

func TestPower(t *testing.T) {
	for _, x := range []float64{0, 0.5, 0.9, 0.999, 1 - 1e-9} {
		for _, n := range []int64{1, 2, 3, 1000, 123_456, math.MaxInt64} {
			if got, want := 1-power(x, n), 1-math.Pow(x, float64(n)); math.Abs(got-want) > 1e-10 {
				t.Errorf("1 - %v^%d is %v, want %v", x, n, got, want)
			}
		}
	}
}
