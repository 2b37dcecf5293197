package kernel

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// onEachTarget runs test on each target that has assembly here.
func onEachTarget(t *testing.T, test func(*testing.T, simd.Target)) {
	for _, target := range simd.All() {
		t.Run(target.String(), func(t *testing.T) {
			if err := target.Check(); err != nil {
				t.Skip(err)
			}
			if !HasAssembly(target) {
				t.Skip("this build has no assembly")
			}
			test(t, target)
		})
	}
}

// onEachKernel runs test on the assembly of each target, rule and layout.
func onEachKernel(t *testing.T, rules []*rule.Rule, layouts []Layout, test func(*testing.T, *Kernel)) {
	onEachTarget(t, func(t *testing.T, target simd.Target) {
		for _, r := range rules {
			for _, l := range layouts {
				if l.Serves(r) {
					t.Run(r.Name+"/"+l.String(), func(t *testing.T) { test(t, For(target, Plan{r, l})) })
				}
			}
		}
	})
}

// memory has the arrays of a step, by role.
type memory [Roles][]byte

func (m *memory) at(r rule.Role) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(m[r])) }

func (m *memory) args(c *Coefs) *Args {
	a := &Args{Coefs: c, Key: 0xfeed_5eed}
	for r := range Roles {
		a.Arrays[r] = m.at(r)
	}
	return a
}

func (m memory) clone() memory {
	for i := range m {
		m[i] = slices.Clone(m[i])
	}
	return m
}

// awkward mostly returns an ordinary number, and otherwise one from anywhere in
// the range, beside a floor, or not finite.
func awkward(r *rand.Rand, t format.Format) float64 {
	x := r.NormFloat64()
	switch r.IntN(12) {
	case 0:
		edges := []float64{0, math.Inf(1), math.NaN(), 0x1p-126, 0x1p-100, 0x1p-63, 0x1p-1022, 0x1p-960, math.MaxFloat32, 65504, 1e-20, 3e-12, 1e8}
		return math.Copysign(edges[r.IntN(len(edges))]*(1+float64(r.IntN(3)-1)*0x1p-23), x)
	case 1, 2:
		span := map[format.Format]int{format.Float32: 150, format.Float64: 1075, format.BFloat16: 150, format.Float16: 26}[t]
		return math.Ldexp(x, r.IntN(2*span)-span)
	}
	return x
}

func randomMemory(r *rand.Rand, l Layout, n int) (m memory) {
	for b := range Roles {
		t := l.Format(b)
		m[b] = make([]byte, n*t.Size())
		for i := range n {
			if t.IsPair() {
				binary.NativeEndian.PutUint16(m[b][2*i:], uint16(r.Uint32()))
				continue
			}
			x := awkward(r, t)
			if b == rule.SecondMoment || b == rule.MaxSecondMoment {
				x = math.Abs(x)
			}
			t.Store(m.at(b), i, x)
		}
	}
	for i := range n {
		if l.Master && r.IntN(4) > 0 { // the others are as if the caller had changed them
			l.Value.Store(m.at(rule.Value), i, format.Float32.Load(m.at(Master), i))
		}
	}
	return m
}

func wantSame(t *testing.T, l Layout, got, want memory, context string) {
	t.Helper()
	for b := range Roles {
		typ := l.Format(b)
		if slices.Equal(got[b], want[b]) {
			continue
		}
		for i := range len(want[b]) / typ.Size() {
			if g, w := numbers(typ, got.at(b), i), numbers(typ, want.at(b), i); !slices.EqualFunc(g, w, sameNumber) {
				t.Fatalf("%s: array %d, element %d is %x, want %x", context, b, i, g, w)
			}
		}
	}
}

func numbers(f format.Format, p unsafe.Pointer, i int) []float64 {
	if f.IsPair() {
		m, v := f.LoadPair(p, i)
		return []float64{float64(m), float64(v)}
	}
	return []float64{f.Load(p, i)}
}

func sameNumber(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

// longest passes, by two vectors, the length at which the widest kernel's steady loop starts.
const longest = 180

// The reference touches only lo to hi, so comparing whole arrays also shows that
// the neighbours, and the arrays that are only read, are left alone.
func TestStepEqualsReference(t *testing.T) {
	onEachKernel(t, rule.All, Layouts, func(t *testing.T, k *Kernel) {
		r, reference := rand.New(rand.NewPCG(1, 2)), Reference(k.Plan)
		check := func(start memory, lo, n, v int) {
			got, want := start.clone(), start.clone()
			k.Step(got.args(variant(k.Plan, v)), lo, lo+n)
			reference.Step(want.args(variant(k.Plan, v)), lo, lo+n)
			wantSame(t, k.Layout, got, want, fmt.Sprintf("%d elements from %d, variant %d", n, lo, v))
		}
		for n := range longest {
			if testing.Short() && n%7 != 3 {
				continue
			}
			start := randomMemory(r, k.Layout, n+48)
			for lo := range 32 { // alignments within a cache line
				if !testing.Short() && lo%8 == n%8 || lo == n%32 {
					check(start, lo, n, lo/8+n)
				}
			}
		}
		long := 1000
		if testing.Short() {
			long = 300
		}
		start := randomMemory(r, k.Layout, long+32)
		for v := range variants(k.Plan) {
			check(start, v%16, long-4+v%16, v)
		}
	})
}

// Random masters almost never fall on a tie, so here each one is on or beside one.
func TestStepRoundsEveryEdgeAsReference(t *testing.T) {
	withMaster := slices.DeleteFunc(slices.Clone(Layouts), func(l Layout) bool {
		return !l.Master || l.Grad != l.Value || l.Moments.IsPair() || testing.Short() && l.Moments != format.Float32
	})
	onEachKernel(t, rule.All[:1], withMaster, func(t *testing.T, k *Kernel) {
		const n = 3 << 16
		var got memory
		for b := range Roles {
			typ := k.Format(b)
			got[b] = make([]byte, n*typ.Size())
		}
		for i := range n {
			pair := [2]uint16{uint16(i / 3), uint16(i/3 + 1)}
			tie := float32((k.Value.Load(unsafe.Pointer(&pair), 0) + k.Value.Load(unsafe.Pointer(&pair), 1)) / 2)
			x := float64(math.Float32frombits(math.Float32bits(tie) + uint32(i%3) - 1))
			format.Float32.Store(got.at(Master), i, x)
			k.Value.Store(got.at(rule.Value), i, x)
		}
		var still Coefs
		still.Set(k.Plan, lowest(k.Rule), 1, Scale{Factor: 1}, 0)
		want, reference := got.clone(), Reference(k.Plan)
		k.Step(got.args(&still), 0, n)
		reference.Step(want.args(&still), 0, n)
		wantSame(t, k.Layout, got, want, "a step that moves nothing")
	})
}

func TestSumSquaresEqualsReference(t *testing.T) {
	onEachKernel(t, rule.All[:1], Layouts, func(t *testing.T, k *Kernel) {
		r, reference := rand.New(rand.NewPCG(3, 4)), Reference(k.Plan)
		for n := range longest {
			lo := n % 32
			var m memory
			m[rule.Grad] = make([]byte, (lo+n+1)*k.Grad.Size())
			for i := range lo + n + 1 {
				x := r.NormFloat64()
				if n%3 == 0 {
					x = awkward(r, k.Grad)
				}
				k.Grad.Store(m.at(rule.Grad), i, x)
			}
			if got, want := k.SumSquares(m.at(rule.Grad), lo, lo+n), reference.SumSquares(m.at(rule.Grad), lo, lo+n); !sameNumber(got, want) {
				t.Fatalf("%d elements from %d: got %x, want %x", n, lo, got, want)
			}
		}
	})
}
