package half_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/simdop/simdop/adam/half"
)

type format struct {
	name     string
	fraction int // bits
	widen    func(uint16) float32
	round    func(float32) uint16
}

var formats = []format{
	{"bfloat16", 7, func(b uint16) float32 { return half.BFloat16FromBits(b).Float32() }, func(f float32) uint16 { return half.ToBFloat16(f).Bits() }},
	{"float16", 10, func(b uint16) float32 { return half.Float16FromBits(b).Float32() }, func(f float32) uint16 { return half.ToFloat16(f).Bits() }},
}

func (f format) infinity() uint16 { return 0x7fff >> f.fraction << f.fraction }

// magnitude is IEEE 754's definition, with the infinity as one more finite number.
func (f format) magnitude(b uint16) float64 {
	bias := 1<<(14-f.fraction) - 1
	exponent, significand := int(b&0x7fff>>f.fraction), int(b)&(1<<f.fraction-1)
	if exponent > 0 {
		significand |= 1 << f.fraction
	}
	return math.Ldexp(float64(significand), max(exponent, 1)-bias-f.fraction)
}

func TestEveryValue(t *testing.T) {
	for _, f := range formats {
		for i := range 1 << 16 {
			b, got := uint16(i), float64(f.widen(uint16(i)))
			want := math.Copysign(f.magnitude(b), float64(int16(b)))
			switch abs := b & 0x7fff; {
			case abs > f.infinity():
				if !math.IsNaN(got) || f.round(f.widen(b))&0x7fff <= f.infinity() {
					t.Fatalf("%s %#04x is not a NaN both ways", f.name, b)
				}
				continue
			case abs == f.infinity():
				want = math.Inf(int(int16(b)))
			}
			if math.Float64bits(got) != math.Float64bits(want) || f.round(float32(got)) != b {
				t.Fatalf("%s %#04x is %v, want %v, and goes back as %#04x", f.name, b, got, want, f.round(float32(got)))
			}
		}
	}
}

func TestEveryRoundingEdge(t *testing.T) {
	for _, f := range formats {
		for b := range f.infinity() {
			tie := math.Float32bits(float32((f.magnitude(b) + f.magnitude(b+1)) / 2))
			for bits, want := range map[uint32]uint16{tie - 1: b, tie: b + b&1, tie + 1: b + 1} {
				x := math.Float32frombits(bits)
				if f.round(x) != want || f.round(-x) != want|0x8000 {
					t.Fatalf("%s: ±%x rounds to %#04x and %#04x, want %#04x", f.name, x, f.round(x), f.round(-x), want)
				}
			}
		}
		if f.round(math.MaxFloat32) != f.infinity() || f.round(math.SmallestNonzeroFloat32) != 0 {
			t.Errorf("%s: the ends of float32's range round wrongly", f.name)
		}
	}
}

func TestNaNsStayNaN(t *testing.T) {
	for _, f := range formats {
		for _, bits := range []uint32{0x7f800001, 0x7fffffff, 0xff800001, 0xffffffff, 0x7fc00000} {
			if got := f.widen(f.round(math.Float32frombits(bits))); !math.IsNaN(float64(got)) {
				t.Errorf("%s: %#x became %v", f.name, bits, got)
			}
		}
	}
}

func TestStringIsThatOfTheFloat32(t *testing.T) {
	b, h := half.ToBFloat16(0.1), half.ToFloat16(0.1)
	if got, want := fmt.Sprint(b, h), fmt.Sprint(b.Float32(), h.Float32()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func Example() {
	fmt.Println(half.ToBFloat16(math.Pi), half.ToFloat16(math.Pi), half.ToFloat16(1e5))
	// Output: 3.140625 3.140625 +Inf
}
