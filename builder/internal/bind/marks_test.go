package bind

import (
	"slices"
	"strings"
	"testing"
)

func TestMarks(t *testing.T) {
	const f = " void f(size_t n, float x[n])"
	for source, want := range map[string]Func{
		"SIMDOP_EXPORT" + f + "{}":                                                           {},
		"SIMDOP_EXPORT SIMDOP_NOESCAPE" + f + "{}":                                           {NoEscape: true},
		"SIMDOP_EXPORT SIMDOP_STACK(4096) SIMDOP_NOESCAPE" + f + "{}":                        {NoEscape: true, Stack: 4096},
		"SIMDOP_EXPORT SIMDOP_NOESCAPE __attribute__((hot))\nSIMDOP_STACK (0x10u)" + f + ";": {NoEscape: true, Stack: 16},
		"void SIMDOP_EXPORT SIMDOP_STACK(8) f(size_t n, float x[n]) {}":                      {Stack: 8},
		"SIMDOP_EXPORT SIMDOP_NOESCAPE" + f + "; SIMDOP_EXPORT SIMDOP_STACK(8)" + f + "{}":   {NoEscape: true, Stack: 8},

		"#ifdef A\nSIMDOP_EXPORT SIMDOP_NOESCAPE SIMDOP_STACK(8)" + f + "{}\n#else\nSIMDOP_EXPORT SIMDOP_STACK(16)" + f + "{}\n#endif": {Stack: 16},
	} {
		got, err := bindOne(source)
		if err != nil || got.NoEscape != want.NoEscape || got.Stack != want.Stack || got.GoType() != "func([]float32)" {
			t.Errorf("%q gives %s, NoEscape %v and Stack %d, %v; want %v and %d", source, got.GoType(), got.NoEscape, got.Stack, err, want.NoEscape, want.Stack)
		}
		if strings.Contains(got.String(), "SIMDOP") {
			t.Errorf("the prototype %q, which a library keeps, has a mark", got)
		}
	}
}

func TestMisusedMarksAreRefused(t *testing.T) {
	for source, want := range map[string]string{
		"SIMDOP_NOESCAPE SIMDOP_EXPORT void f(void) {}":                  "op.c:1: SIMDOP_NOESCAPE is out of place",
		"SIMDOP_EXPORT void f(void) {}\nSIMDOP_STACK(8) void g(void) {}": "op.c:2: SIMDOP_STACK is out of place",
		"SIMDOP_EXPORT void f(SIMDOP_NOESCAPE float x[1]) {}":            "f: SIMDOP_NOESCAPE is out of place",
		"SIMDOP_EXPORT void f(void) SIMDOP_STACK(8) {}":                  "f: SIMDOP_STACK is out of place",
		"SIMDOP_EXPORT SIMDOP_NOESCAPE(x) void f(float x[1]) {}":         "takes no brackets",
		"SIMDOP_EXPORT SIMDOP_STACK(8) SIMDOP_STACK(9) void f(void) {}":  "SIMDOP_STACK is there twice",
		"SIMDOP_EXPORT SIMDOP_STACK void f(void) {}":                     "needs a number of bytes",
		"SIMDOP_EXPORT SIMDOP_STACK(0) void f(void) {}":                  "SIMDOP_STACK(0) needs a constant",
		"SIMDOP_EXPORT SIMDOP_STACK(-8) void f(void) {}":                 "SIMDOP_STACK(-8) needs a constant",
		"SIMDOP_EXPORT SIMDOP_STACK(n) void f(size_t n) {}":              "SIMDOP_STACK(n) needs a constant",
	} {
		refuses := func(d Decl) bool {
			_, err := d.Bind()
			return err != nil && strings.Contains(err.Error(), want)
		}
		if !slices.ContainsFunc(Scan("op.c", []byte(source)).Exports, refuses) {
			t.Errorf("%q gives no error %q", source, want)
		}
	}
}

func TestMarksAcrossTargets(t *testing.T) {
	target := func(marks string, lanes int) []Decl {
		u := Unit{Exports: Scan("op.c", []byte("SIMDOP_EXPORT SIMDOP_STACK(lanes) "+marks+" void f(void) {}")).Exports}
		u.Learn(Answers{"": {Constants: map[string]int{"lanes": lanes}}})
		return u.Exports
	}
	f, err := Across(target(MarkNoEscape, 4), target("", 16), target(MarkNoEscape, 8))[0].Bind()
	if err != nil || f.NoEscape || f.Stack != 16 {
		t.Errorf("got NoEscape %v and Stack %d, %v; want false, which is safe on every target, and the largest stack", f.NoEscape, f.Stack, err)
	}
}

func TestAMarkedFunctionIsDefined(t *testing.T) {
	if got := Scan("op.c", []byte("SIMDOP_EXPORT SIMDOP_STACK(8) void f(void) {}")).Functions; !slices.Equal(got, []string{"f"}) {
		t.Errorf("the functions are %q, want f", got)
	}
}

func TestTheEarliestLongCallHolds(t *testing.T) {
	f, err := bindOne("SIMDOP_EXPORT SIMDOP_LONG_FROM(0) void f(void);\nSIMDOP_EXPORT SIMDOP_LONG_FROM(4096) void f(void) {}")
	if err != nil || !f.IsLong || f.LongFrom != 0 {
		t.Errorf("it is long (%v) from %d: %v", f.IsLong, f.LongFrom, err)
	}
}
