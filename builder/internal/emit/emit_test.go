package emit

import (
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/bind"
)

func packageOf(source string) (*Package, error) {
	return NewPackage(Spec{Name: "op"}, []string{"op.c"}, bind.Distinct(bind.Scan("op.c", []byte(source)).Exports))
}

func TestFunctionChecksItsLengthsAndThenCalls(t *testing.T) {
	p, err := packageOf("// mat_vec multiplies.\n// +build ignore\nSIMDOP_EXPORT float mat_vec(size_t n, size_t range, const float x[n], float y[static n * range]) {}")
	if err != nil {
		t.Fatal(err)
	}
	p.Funcs[0].Globals = []string{"seed"}
	files, err := p.Complete(map[string][]byte{}, "purego", "needs assembly")
	if err != nil {
		t.Fatal(err)
	}
	const want = `// MatVec multiplies.
// "+build" ignore
//
// It panics unless the slices have the lengths x[n], y[at least n * range].
//
// All goroutines share the C globals that it reaches: seed.
func MatVec(range_ int, x, y []float32) float32 {
	n := len(x)
	simdopCheckSize("op.MatVec", "range_", range_)
	simdopCheckMinLen("op.MatVec", "y", len(y), "n * range", simdopMulUnsigned(n, range_))
	return simdopCallMatVec(n, range_, x, y)
}
`
	if api := string(files.ByName["simdop_api.go"]); !strings.HasSuffix(api, want) {
		t.Errorf("got\n%s", api)
	}
}

func TestNamesThatGoCannotHave(t *testing.T) {
	for source, want := range map[string]string{
		"void f(void) {}":                    "op.c exports nothing",
		"SIMDOP_EXPORT void target(void) {}": `would be "Target" in Go`,
		"SIMDOP_EXPORT void a_b(void) {}\nSIMDOP_EXPORT void aB(void) {}": "op.c:2: a_b and aB would both be AB",
	} {
		if _, err := packageOf(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", source, err, want)
		}
	}
}
