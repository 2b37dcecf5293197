package bind

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
)

func TestBoundsHaveTheValuesThatCGives(t *testing.T) {
	const failure = simdopFailed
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
		{"(a >> b) + 3", -4, 1, 1},
		{"a + b", math.MinInt + 1, -2, failure},
		{"a - b - b", -2, math.MaxInt, failure},
		{"a * b + 1", math.MinInt/2 - 1, 2, failure},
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

// Each value is what gcc gives the expression, unless that is a failure.
func TestBoundsMayPassBelowZero(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("its size_t has 64 bits")
	}
	const failure = simdopFailed
	for _, c := range []struct {
		integer, bound string
		want           int64 // for n = 1 and k = 2
	}{
		{"size_t", "n - k + 1", 0},
		{"size_t", "(n - k) * 2 + 3", 1},
		{"size_t", "((n - k) << 1) + 2", 0},
		{"size_t", "(n - k) / 2 + 1", failure},
		{"size_t", "(n - k) % 8", 7},
		{"size_t", "(n - k) >> 62", 3},
		{"size_t", "4 / (n - k)", 0},
		{"size_t", "(n - k) * (n - k)", failure},
		{"size_t", "(int64_t)(n - k) / 2 + 1", 1},
		{"int", "(n - k) / 2 + 1", 1},
		{"int", "(n - k) % 8 + 1", 0},
		{"int", "(n - k) * (n - k)", 1},
		{"int", "(n - k) / 2u", math.MaxInt32},
		{"int", "(n - k) / 2ull", math.MaxInt},
		{"int", "(size_t)(n - k) % 8", 7},
		{"int", "(n ? n - k : 1u) % 8", 7},
		{"int", "n - k][n - k", failure},
		{"uint8_t", "(n - k) / 2 + 1", 1},
		{"uint32_t", "n - k + 1", 0},
		{"uint32_t", "(n - k) / 2 + 1", 1 << 31},
		{"uint32_t", "n - k + 1ll", 1 << 32},
		{"uint32_t", "(size_t)(n - k) + 1", 1 << 32},
	} {
		f, err := bindOne(fmt.Sprintf("SIMDOP_EXPORT void f(%s n, %[1]s k, float x[%s]) {}", c.integer, c.bound))
		if err != nil {
			t.Fatal(err)
		}
		// A library's header spells the bound anew.
		again, err := bindOne("SIMDOP_EXPORT " + f.Prototype(Type.String) + " {}")
		if got := int64(f.Params[2].Bound.eval([]int{1, 2})); got != c.want || err != nil {
			t.Errorf("with %s, %s is %d, want %d; %v", c.integer, c.bound, got, c.want, err)
		} else if got := int64(again.Params[2].Bound.eval([]int{1, 2})); got != c.want && c.want != failure {
			t.Errorf("%s has the bound %d, want %d", again, got, c.want)
		}
	}
}

func TestALeastLengthCannotBeNegative(t *testing.T) {
	f, err := bindOne("SIMDOP_EXPORT void f(int n, float x[static n - 2]) {}")
	if err != nil {
		t.Fatal(err)
	}
	f.Check([]int{2, 5})
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "its bound n - 2 is negative") {
			t.Errorf("the panic is %q", message)
		}
	}()
	f.Check([]int{1, 5})
}
