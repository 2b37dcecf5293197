package bind

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func bindOne(source string) (Func, error) {
	decls := Distinct(Scan("op.c", []byte(source)).Exports)
	if len(decls) != 1 {
		return Func{}, fmt.Errorf("%d exports", len(decls))
	}
	return decls[0].Bind()
}

var bindable = map[string]string{
	"unsigned SIMDOP_EXPORT f(int n, short s[n], unsigned long long int u, char c, signed char d, unsigned char e, _Bool b) {}": "func(int32, []int16, uint64, byte, int8, byte, bool) uint32",
	"auto s = R\"x(\n)\" SIMDOP_EXPORT)x\"; int k = 1'000; SIMDOP_EXPORT void f() noexcept {}":                                  "func()",
	"SIMDOP_EXPORT void f(size_t n, float x[restrict SIMDOP_MIN_LEN(n)], float y[SIMDOP_LEN(n + (1))]) {}":                      "func([]float32, []float32)",
	"SIMDOP_EXPORT void f(void) {}":                                                                  "func()",
	"double SIMDOP_EXPORT f() {}":                                                                    "func() float64",
	"SIMDOP_EXPORT void f(size_t n, float a, const float x[n], float y[n]) {}":                       "func(float32, []float32, []float32)",
	"SIMDOP_EXPORT void f(size_t r, size_t c, const float a[r * c], const float x[c], float y[r]) {": "func([]float32, []float32, []float32)",
	"SIMDOP_EXPORT size_t f(size_t r, size_t c, double a[r][c]) {}":                                  "func(int, int, []float64) int",
	"SIMDOP_EXPORT void f(int32_t n, uint8_t x[n], int64_t four[0x4u]) {}":                           "func(int32, []uint8, []int64)",
	"SIMDOP_EXPORT void f(const size_t range, float const x[static restrict (range)]) {}":            "func([]float32)",
	"\ufeffSIMDOP_EXPORT\r\nvoid /* { */ f(size_t n, // count;\r\n  float x[ \\\r\nn ])\r\n{}":       "func([]float32)",
	"SIMDOP_EXPORT __attribute__((hot)) void f(float x __attribute__((unused))) {}":                  "func(float32)",
	"SIMDOP_EXPORT void f(size_t, float *);\nSIMDOP_EXPORT void f(size_t n, float x[n]) {}":          "func([]float32)",
	"#ifdef A\nSIMDOP_EXPORT void f(float x) {}\n#else\nSIMDOP_EXPORT void f(float x) {}\n#endif":    "func(float32)",
	"#if 0\ndon't SIMDOP_EXPORT int g;\n#if 1\n#endif\n#else\nSIMDOP_EXPORT void f() {}\n#endif":     "func()",
	"// SIMDOP_EXPORT\nchar *s = \"SIMDOP_EXPORT /*\";\nSIMDOP_EXPORT void f() {}":                   "func()",
}

func TestBind(t *testing.T) {
	for source, want := range bindable {
		if f, err := bindOne(source); err != nil || f.Name != "f" || f.GoType() != want {
			t.Errorf("%q gives %s %s, %v; want %s", source, f.Name, f.GoType(), err, want)
		}
	}
}

var unbindable = map[string]string{
	"SIMDOP_EXPORT void f(size_t n,\n float *x) {}":          "op.c:2: f: parameter `float *x` is a pointer",
	"SIMDOP_EXPORT void f(real x) {}":                        "takes a C compiler",
	"SIMDOP_EXPORT void f(long double x) {}":                 "size differs by platform",
	"SIMDOP_EXPORT void f(unsigned int) {}":                  "needs a type and a name",
	"SIMDOP_EXPORT void f(size_t n, float x[n + 1 < 2]) {}":  "needs a bound",
	"SIMDOP_EXPORT void f(long n) {}":                        "use float, double, size_t",
	"SIMDOP_EXPORT void f(float x[]) {}":                     "needs a bound",
	"SIMDOP_EXPORT void f(float x[N]) {}":                    "needs a bound",
	"SIMDOP_EXPORT void f(float x[n], size_t n) {}":          "earlier integer parameters",
	"SIMDOP_EXPORT void f(float n, float x[n]) {}":           "earlier integer parameters",
	"SIMDOP_EXPORT void f(size_t n, float x[n & 2]) {}":      "needs a bound",
	"SIMDOP_EXPORT void f(int n, float x[n > 1 ? 1 : 2]) {}": "needs a bound",
	"SIMDOP_EXPORT void f(float a, float x[a ? 1 : 2]) {}":   "needs a bound",
	"SIMDOP_EXPORT void f(int a, float x[a ? 1]) {}":         "needs a bound",
	"SIMDOP_EXPORT void f(int a, float x[a : 1 ? 2]) {}":     "needs a bound",
	"SIMDOP_EXPORT void f(int a, float x[SIMDOP_LEN()]) {}":  "needs a bound",
	"SIMDOP_EXPORT void f(SIMDOP_STRING s) {}":               "SIMDOP_STRING s[n]",
	"SIMDOP_EXPORT void f(size_t n, ...) {}":                 "needs a type and a name",
	"\n\nSIMDOP_EXPORT float *f(void) {}":                    "op.c:3: f: cannot return float *",
	"static SIMDOP_EXPORT void f(void) {}":                   "cannot be static",
	"SIMDOP_EXPORT float table[4];":                          "must mark a function",
	"#define OP(f) SIMDOP_EXPORT void f(void)":               "inside a macro",
	"SIMDOP_EXPORT void f(\n#ifdef A\nfloat a\n#endif\n)":    "preprocessor line",
}

func TestBindRefuses(t *testing.T) {
	for source, want := range unbindable {
		_, err := bindOne(source)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", source, err, want)
		}
	}
}

func TestPrototypesThatDisagreeAllStay(t *testing.T) {
	const narrow, wide = "SIMDOP_EXPORT void f(size_t n, float x[n])", "SIMDOP_EXPORT void f(size_t n, float x[2 * n])"
	branches := func(a, b string) string { return "#ifdef A\n" + a + "\n#else\n" + b + "\n#endif\n" }
	for source, want := range map[string]int{
		branches(narrow+";", wide+";"):                                        2,
		branches(narrow+"{}", wide+"{}"):                                      2,
		branches(narrow+";", wide+"{}"):                                       2,
		narrow + ";" + wide + "{}":                                            1,
		branches(narrow+";", "SIMDOP_EXPORT void f(size_t m, float y[m]) {}"): 1,
	} {
		if got := Distinct(Scan("op.c", []byte(source)).Exports); len(got) != want {
			t.Errorf("%q has the prototypes %v, want %d", source, got, want)
		}
	}
}

func TestIsOneLine(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, `"a\n"`: true, "a /* b */ // c": true, `"/*"`: true, `a\b`: true,
		"a\nb": false, "a\rb": false, `a\`: false, `a\ `: false, "a??/": false, "a /* b": false, `// a\`: false, `"a\`: false,
	} {
		if IsOneLine(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestDoc(t *testing.T) {
	for comment, want := range map[string]string{
		"// One.\n//\n/// Two.\n":          "One.\n\nTwo.",
		"/**\n * One.\n *\n * Two.\n */\n": "One.\n\nTwo.",
		"/* One\n   and two. */ ":          "One\nand two.",
		"// A licence.\n\n// One.\n":       "One.",
		"int x; // Of x.\n":                "",
	} {
		if f, err := bindOne(comment + "SIMDOP_EXPORT void f() {}"); err != nil || f.Doc != want {
			t.Errorf("%q gives %q, %v; want %q", comment, f.Doc, err, want)
		}
	}
}

const mixed = `#include <math.h> // roots
 # include "sub dir/a.h"
#include HEADER
#ifdef __cplusplus
#include <cmath>
extern "C" {
#endif
struct s { int a; } table[] = { {1} };
static float hidden(float x) { return x; }
float helper(float x) {
#ifdef A
	if (x) {
#else
	if (!x) {
#endif
		return '}';
	}
}
SIMDOP_EXPORT void f(void) {}
`

func TestScan(t *testing.T) {
	f := Scan("op.c", []byte(mixed))
	var includes []string
	for _, in := range f.Includes {
		includes = append(includes, fmt.Sprint(in.Position, " ", f.Text[in.Start:in.End], " ", in.Name))
	}
	if want := []string{"op.c:1 <math.h> math.h", `op.c:2 "sub dir/a.h" sub dir/a.h`, "op.c:3 HEADER "}; !slices.Equal(includes, want) {
		t.Errorf("the includes are %q, want %q", includes, want)
	}
	if want := []string{"helper", "f"}; !slices.Equal(f.Functions, want) {
		t.Errorf("the functions are %q, want %q", f.Functions, want)
	}
}

func TestEval(t *testing.T) {
	for _, c := range []struct {
		bound      string
		a, b, want int
	}{
		{"a * b + 1", 3, 4, 13}, {"(a + 7) / 8 - b", 17, 1, 2}, {"a * b", 5, 0, 0},
		{"a - b - 1", 9, 3, 5}, {"(size_t)a / b * 2", 7, 2, 6}, {"a * b", -1, -1, -1}, {"a * b", math.MaxInt/2 + 2, 4, -1}, {"a + b", math.MaxInt, 1, -1}, {"a - b + 5", 1, 2, 4}, {"a / b", 1, 0, -1},
	} {
		f, err := bindOne("SIMDOP_EXPORT void f(size_t a, size_t b, float x[" + c.bound + "]);")
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Params[2].Bound.eval([]int{c.a, c.b}); max(got, -1) != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

// What binds must bind alike from the one line that headers and libraries keep of it.
func FuzzScan(f *testing.F) {
	f.Add(mixed)
	for _, sources := range []map[string]string{bindable, unbindable} {
		for source := range sources {
			f.Add(source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		file := Scan("op.c", []byte(source))
		for _, in := range file.Includes {
			if !strings.Contains(file.Text[in.Start:in.End], in.Name) {
				t.Errorf("%+v is misplaced", in)
			}
		}
		for _, d := range Distinct(file.Exports) {
			first, err := d.Bind()
			if err != nil {
				continue
			}
			for _, p := range first.Params {
				if p.Bound != nil {
					p.Bound.eval(make([]int, len(first.Params)))
				}
			}
			if again, err := bindOne("SIMDOP_EXPORT " + d.String() + ";"); err != nil || again.GoType() != first.GoType() {
				t.Errorf("%q was %s, and is now %s, %v", d, first.GoType(), again.GoType(), err)
			}
		}
	})
}
