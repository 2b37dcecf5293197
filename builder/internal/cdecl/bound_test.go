package cdecl

import (
	"math"
	"testing"
)

func TestBoundsHaveTheValuesThatCGives(t *testing.T) {
	const failure = -1
	for _, c := range []struct {
		bound      string
		a, b, want int
	}{
		{"a + 1 << b", 2, 3, 24},
		{"a >> b >> 1", 64, 2, 8},
		{"a % b * 2 + 1", 7, 4, 7},
		{"a ? b : 2 * b", -1, 5, 5},
		{"(a) ? b : 2 * b", 0, 5, 10},
		{"a ? b ? 1 : 2 : 3", 1, 0, 2},
		{"a ? 1 : b ? 2 : 3", 0, 0, 3},
		{"1 + (b ? a / b : 0)", 4, 0, 1},
		{"SIMDOP_LEN((a + 2) / b)", 7, 3, 3},
		{"a % b", 1, 0, failure},
		{"a << b", math.MaxInt/2 + 1, 1, failure},
		{"a << b", 1, -1, failure},
		{"a >> b", 1, 64, failure},
		{"a >> b", -4, 1, failure},
	} {
		f, err := bindOne("SIMDOP_EXPORT void f(int64_t a, int64_t b, float x[" + c.bound + "]) {}")
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Params[2].Bound.eval([]int{c.a, c.b}); got != c.want {
			t.Errorf("%s of %d and %d is %d, want %d", c.bound, c.a, c.b, got, c.want)
		}
	}
}
