package bind

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

// compiled takes a source through all the questions, and binds its first export.
func compiled(t *testing.T, source string, extra ...string) (f Func, err error) {
	testtool.NeedBriefly(t, testtool.CC)
	ctx := t.Context()
	path := testtool.Write(t, filepath.Join(t.TempDir(), "op.c"), "#include <simdop/op.h>\n"+source)
	tc, err := cc.Setup{CC: []string{testtool.CC}}.Find(ctx, nil)
	if err != nil {
		t.Fatal(err)
	}
	err = tc.InWorkspace(func(w *cc.Workspace) error {
		flags := append(append(cc.TargetFlags(simd.Scalar), w.OurHeaders()), extra...)
		u, err := Preprocess(ctx, w, flags, path)
		if err != nil {
			return err
		}
		if _, err := u.Compile(ctx, w, simd.Scalar, flags); err != nil {
			return err
		}
		if _, err := u.Ask(ctx, w, flags); err != nil {
			return err
		}
		f, err = u.Exports[0].Bind()
		return err
	})
	return f, err
}

func TestMacrosMeanWhatTheCompilerSays(t *testing.T) {
	const source = "typedef REAL real;\nenum { BLOCK = 4 * 8 };\n" +
		"SIMDOP_EXPORT SIMDOP_STACK(BLOCK * sizeof(real)) real f(size_t n, const real x[n * BLOCK]) { return *x; }"
	f, err := compiled(t, source, "-DREAL=double")
	if err != nil {
		t.Fatal(err)
	}
	if length := f.Params[1].Bound.eval([]int{3}); f.GoType() != "func(int, []float64) float64" || f.Stack != 256 || length != 96 {
		t.Errorf("got %s, with a stack of %d and a length of %d", f.GoType(), f.Stack, length)
	}
}

func TestWhatOnlyTheCompilerShows(t *testing.T) {
	for source, want := range map[string]string{
		"#define WIDE __attribute__((vector_size(16)))\nSIMDOP_EXPORT WIDE float f(void) { return (WIDE float){0}; }": "op.c:3: f",
		"int limit;\nSIMDOP_EXPORT void f(float x[limit]) {}":                                                         "needs a bound made of earlier integer parameters",
		"typedef long count;\nSIMDOP_EXPORT void f(count n) {}":                                                       "size differs by platform",
	} {
		if _, err := compiled(t, source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", source, err, want)
		}
	}
}
