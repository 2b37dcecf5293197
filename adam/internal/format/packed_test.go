package format

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestEveryPairComesBackFromItsMoments(t *testing.T) {
	for code := range 1 << 16 {
		p := Pair(code)
		m, v := p.Moments()
		if v != v || v == 0 && m != 0 { // no step stores the second kind
			continue
		}
		if got := NearestPair(m, v); got != p {
			t.Fatalf("%#x holds %v and %v, which give %#x", p, m, v, got)
		}
		if got := RandomPair(m, v, math.MaxUint32); got != p && v <= math.MaxFloat32 {
			t.Fatalf("%#x holds %v and %v, which noise moves to %#x", p, m, v, got)
		}
	}
}

func TestNearestPair(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, c := range [][4]float32{
		{1, 0x1p-88, 0, 0},
		{0, 0x1p-86, 0, 0x1p-86},
		{0, -1, 0, 0},
		{0, 1.12, 0, 1},
		{0, 1.13, 0, 1.25},
		{-1.1, 1, -1 + 0x1p-7, 1},
		{-1.2, 1, -1.25 + 0x1p-7, 1},
		{1e9, 1, 448 - 0x1p-7, 1},
		{-inf, 1, -448 + 0x1p-7, 1},
		{0, 0x1.cp42, 0, 0x1.cp42},
		{0, inf, 0, inf},
		{nan, 1, nan, nan},
		{1, nan, nan, nan},
	} {
		if m, v := NearestPair(c[0], c[1]).Moments(); (m != c[2] || v != c[3]) && (m == m || v == v || c[2] == c[2]) {
			t.Errorf("%v and %v become %v and %v, want %v and %v", c[0], c[1], m, v, c[2], c[3])
		}
	}
}

func TestRandomPairIsUnbiased(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		v := math.Exp2(r.Float64()*127 - 85)
		m := math.Sqrt(v) * math.Exp2(r.Float64()*14-7) * float64(r.IntN(2)*2-1)
		const n = 1 << 14
		var sumM, sumV float64
		for range n {
			gotM, gotV := RandomPair(float32(m), float32(v), r.Uint32()).Moments()
			sumM, sumV = sumM+float64(gotM), sumV+float64(gotV)
		}
		if math.Abs(sumM/n/m-1) > 0.01 || math.Abs(sumV/n/v-1) > 0.01 {
			t.Errorf("%v and %v are on average %v and %v", m, v, sumM/n, sumV/n)
		}
	}
}
