//go:build (linux || darwin) && (amd64 || arm64)

package jit_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
	"github.com/simdop/simdop/simd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBuilder(t testing.TB, compiler string) *builder.Builder {
	testtool.Need(t, compiler)
	return &builder.Builder{CC: []string{compiler}, CacheDir: t.TempDir()}
}

func opOf(t *testing.T, dir, source string) builder.Op {
	return builder.Op{Sources: []string{testtool.Write(t, filepath.Join(dir, "op.c"), "#include <simdop/op.h>\n"+source)}}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// One cache serves machines of every kind, each with the library that it can run.
func TestEachSupportedTargetRuns(t *testing.T) {
	b, op := newBuilder(t, testtool.CC), builder.Op{Sources: []string{"testdata/saxpy.c"}}
	for _, target := range simd.Supported() {
		m := must(jit.Open(must(b.Build(t.Context(), op, target)).Path))
		y := slices.Repeat([]float32{1}, 20)
		must(jit.Bind[func(float32, []float32, []float32)](m, "saxpy"))(2, slices.Repeat([]float32{3}, 19), y[:19])
		if m.Library().Target != target || y[0] != 7 || y[18] != 7 || y[19] != 1 {
			t.Errorf("%v: %v gives %v", target, m.Library(), y)
		}
	}
	if got := must(jit.Load(t.Context(), b, op)).Library().Target; got != simd.Best() {
		t.Errorf("Load chose %v", got)
	}
}

func TestEditedOpRunsItsNewCode(t *testing.T) {
	b, dir := newBuilder(t, testtool.CC), t.TempDir()
	for i, n := range []int32{1, 2, 1} {
		// glibc has a function of the helper's name.
		op := opOf(t, dir, fmt.Sprintf("__attribute__((noinline)) int step(void) { return %d; }\nSIMDOP_EXPORT int32_t f(void) { return step(); }", n))
		if got := must(jit.Bind[func() int32](must(jit.Load(t.Context(), b, op)), "f"))(); got != n {
			t.Errorf("got %d, want %d", got, n)
		}
		if _, err := jit.Open(must(b.Install(t.Context(), op, dir, ""))[0].Path); i == 1 {
			wantError(t, err, "still loaded from this path")
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestUnusableTargetIsRefusedBeforeItRuns(t *testing.T) {
	dir := t.TempDir()
	op := opOf(t, dir, "#include <stdlib.h>\n__attribute__((constructor)) static void start(void) { abort(); }")
	library := must(os.ReadFile(must(newBuilder(t, testtool.CC).Build(t.Context(), op, simd.Scalar)).Path))
	lacking := `"avx512"`
	if simd.NEON.Check() != nil {
		lacking = `"neon"  `
	}
	_, err := jit.Open(testtool.Write(t, filepath.Join(dir, "lacking"), string(bytes.Replace(library, []byte(`"scalar"`), []byte(lacking), 1))))
	if !errors.Is(err, simd.ErrUnsupported) {
		t.Errorf("got the error %v", err)
	}
	_, err = jit.Open(op.Sources[0])
	wantError(t, err, "not a library")
}

func TestBindChecksTypesAndLengths(t *testing.T) {
	m := must(jit.Load(t.Context(), newBuilder(t, testtool.CC), opOf(t, t.TempDir(), `
SIMDOP_EXPORT double last(size_t rows, uint8_t cols, const double a[rows * cols], int64_t plus) { return a[rows * cols - 1] + plus; }
SIMDOP_EXPORT void raw(float *x) { *x = 0; }`)))
	_, err := jit.Bind[func()](m, "absent")
	wantError(t, err, `are ["last" "raw"]`)
	_, err = jit.Bind[func([]float32)](m, "raw")
	wantError(t, err, "op.c:4: raw: parameter `float *x` is a pointer")
	_, err = jit.Bind[int](m, "last")
	wantError(t, err, "last is a func(int, uint8, []float64, int64) float64, not a int")

	last := must(jit.Bind[func(int, uint8, []float64, int64) float64](m, "last"))
	if got := last(2, 2, []float64{1, 2, 3, 4}, -10); got != -6 {
		t.Errorf("got %v", got)
	}
	for rows, want := range map[int]string{3: "a has 4 elements, and its bound rows * cols is 6", -2: "rows is -2", math.MaxInt: "too large"} {
		func() {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), want) }()
			last(rows, 2, make([]float64, 4), 0)
		}()
	}
}

func TestBindStatesItsLimitOnParameters(t *testing.T) {
	var params []string
	for i := range 40 {
		params = append(params, fmt.Sprint("int a", i))
	}
	m := must(jit.Load(t.Context(), newBuilder(t, testtool.CC), opOf(t, t.TempDir(), fmt.Sprintf(
		"SIMDOP_EXPORT int größte(%s) { return a31 - a0; }\nSIMDOP_EXPORT void more(%s) {}", strings.Join(params[:32], ", "), strings.Join(params, ", ")))))
	most := must(jit.Bind[func(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _ int32) int32](m, "größte"))
	if got := most(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 8); got != 7 {
		t.Errorf("with 32 parameters, got %d, want 7", got)
	}
	_, err := jit.Bind[func(_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _ int32)](m, "more")
	wantError(t, err, "more has 40 parameters, and Bind is limited to 32")
}

// With so many parameters, the call goes through reflection on every architecture.
func TestReflectiveCallTakesAString(t *testing.T) {
	var params []string
	for i := range 22 {
		params = append(params, fmt.Sprint("int a", i))
	}
	m := must(jit.Load(t.Context(), newBuilder(t, testtool.CC), opOf(t, t.TempDir(), fmt.Sprintf(
		"SIMDOP_EXPORT int f(size_t n, SIMDOP_STRING s[n], uint8_t out[static n], %s) { for (size_t i = 0; i < n; i++) out[i] = s[i]; return n + a21; }",
		strings.Join(params, ", ")))))
	f := must(jit.Bind[func(_ string, _ []byte, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _ int32) int32](m, "f"))
	call := func(s string, out []byte) int32 {
		return f(s, out, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 100)
	}
	for s, want := range map[string]string{"": "....", "a\x00\xff": "a\x00\xff."} {
		out := []byte("....")
		got := call(s, out)
		if int(got) != 100+len(s) || string(out) != want {
			t.Errorf("%q gives %d and %q", s, got, out)
		}
	}
	defer func() { wantError(t, fmt.Errorf("%v", recover()), "out has 2 elements, and its bound n is 3") }()
	call("abc", make([]byte, 2))
}

// BenchmarkVecAgainstIntrinsics runs both forms of one kernel in turn, in L1 and
// in L2, and reports the median ratio of their times.
func BenchmarkVecAgainstIntrinsics(b *testing.B) {
	type kernel = func(repeats int, p, g, m []float32)
	for _, compiler := range []string{"gcc", "clang"} {
		for _, target := range simd.Supported() {
			for _, n := range []int{2003, 32_003} {
				b.Run(fmt.Sprint(compiler, "/", target, "/", n), func(b *testing.B) {
					op := builder.Op{Sources: []string{"testdata/lion.c"}, CFlags: []string{"-Wall", "-Wextra", "-Werror"}}
					module := must(jit.Open(must(newBuilder(b, compiler).Build(b.Context(), op, target)).Path))
					withVec, byHand := must(jit.Bind[kernel](module, "with_vec")), must(jit.Bind[kernel](module, "by_hand"))
					p, g, m := make([]float32, n), slices.Repeat([]float32{1}, n), make([]float32, n)
					timed := func(k kernel) float64 {
						start := time.Now()
						k(2_000_000/n, p, g, m)
						return time.Since(start).Seconds()
					}
					var ratios []float64
					for b.Loop() {
						ratios = append(ratios, timed(withVec)/timed(byHand))
					}
					slices.Sort(ratios)
					b.ReportMetric(ratios[len(ratios)/2], "vec/hand")
				})
			}
		}
	}
}

func TestBindTakesThePrototypeThatWasCompiled(t *testing.T) {
	op := opOf(t, t.TempDir(), `
#ifdef WIDE
SIMDOP_EXPORT void f(size_t n, int32_t k, float x[2 * n]);
#else
SIMDOP_EXPORT void f(size_t n, int32_t k, float x[1 * n]);
#endif
void f(size_t n, int32_t k, float *x) {}`)
	for flag, want := range map[string]string{"-DWIDE": "2 * n is 6", "-UWIDE": "1 * n is 3"} {
		op.CFlags = []string{flag, "-w"}
		f := must(jit.Bind[func(int, int32, []float32)](must(jit.Load(t.Context(), newBuilder(t, testtool.CC), op)), "f"))
		func() {
			defer func() { wantError(t, fmt.Errorf("%v", recover()), want) }()
			f(3, 0, nil)
		}()
	}
}

func TestBindRefusesPrototypesThatDisagree(t *testing.T) {
	op := opOf(t, t.TempDir(), "SIMDOP_EXPORT void f(float x[1]);\nSIMDOP_EXPORT void f(float x[2]);\nvoid f(float *x) {}")
	_, err := jit.Bind[func([]float32)](must(jit.Load(t.Context(), newBuilder(t, testtool.CC), op)), "f")
	wantError(t, err, "op.c:3: f has another prototype at")
}

var subnormal, one float32 = 1e-40, 1

func TestLoadLeavesTheFloatingPointModeAlone(t *testing.T) {
	op := opOf(t, t.TempDir(), `#include <fenv.h>
__attribute__((constructor)) static void start(void) { fesetround(FE_UPWARD); }`)
	op.CFlags = []string{"-Ofast"}
	must(jit.Load(t.Context(), newBuilder(t, testtool.CC), op))

	// Goroutines that each hold a thread take up every one that the process has.
	var holding, done sync.WaitGroup
	threads := pprof.Lookup("threadcreate").Count()
	holding.Add(threads)
	for range threads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			if math.Float32bits(subnormal*one) == 0 || one+subnormal != 1 {
				t.Error("a thread flushes subnormals, or rounds sums up")
			}
			holding.Done()
			holding.Wait()
		})
	}
	done.Wait()
}

const withStruct = `typedef struct { char tag; float x[2]; } point;
enum { PAIR = 2 };
SIMDOP_EXPORT _Bool far(int n, const point p[n * PAIR], char least) { return p[1].x[1] > 1 && p[1].tag > least; }`

func TestBindTakesAnyStructOfTheSameLayout(t *testing.T) {
	type mine struct {
		tag byte
		xy  [2]float32
	}
	for _, compiler := range []string{"gcc", "clang"} {
		b, op := newBuilder(t, compiler), opOf(t, t.TempDir(), withStruct)
		must(b.Build(t.Context(), op, simd.Auto))
		m := must(jit.Load(t.Context(), b, op))
		if far := must(jit.Bind[func(int32, []mine, byte) bool](m, "far")); !far(1, []mine{{}, {200, [2]float32{0, 2}}}, 100) {
			t.Errorf("with %s, a char of 200 is not above 100", compiler)
		}
		_, err := jit.Bind[func(int32, []struct{ a, b, c float32 }, byte) bool](m, "far")
		wantError(t, err, "far is a func(int32, []Point, byte) bool")
	}
}

func BenchmarkCall(b *testing.B) {
	m := must(jit.Load(b.Context(), newBuilder(b, testtool.CC), builder.Op{Sources: []string{"testdata/saxpy.c"}}))
	saxpy, x := must(jit.Bind[func(float32, []float32, []float32)](m, "saxpy")), make([]float32, 1)
	b.ReportAllocs()
	for b.Loop() {
		saxpy(2, x, x)
	}
}
