//go:build linux || darwin

package builder_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

// A bench is an op, a cache, and a script around a real compiler that counts its compilations.
type bench struct {
	testing.TB
	builder.Builder
	dir string
	op  builder.Op
}

func benchIn(t testing.TB, dir string) *bench {
	return &bench{TB: t, dir: dir,
		Builder: builder.Builder{CC: []string{filepath.Join(dir, "the cc")}, CacheDir: filepath.Join(dir, "cache")},
		op:      builder.Op{Sources: []string{filepath.Join(dir, "src", "op.c")}, IncludeDirs: []string{filepath.Join(dir, "my #$ headers"), ""}},
	}
}

// newBench runs the shell code of onCompile before each compilation of the op.
func newBench(t testing.TB, compiler, onCompile string) *bench {
	testtool.Need(t, compiler)
	b := benchIn(t, t.TempDir())
	b.write("src/op.c", "#include <simdop/op.h>\n#include \"outer.h\"\n// Answers.\nSIMDOP_EXPORT int32_t answer(void) { return ANSWER; }\n")
	b.write("my #$ headers/outer.h", `#include "deep/inner.h"`)
	b.write("my #$ headers/deep/inner.h", "#define ANSWER 42")
	b.write("the cc", fmt.Sprintf("#!/bin/sh\ncd '%s'\ncase \"$*\" in *manifest.c*) echo >>count; %s;; esac\nexec %s \"$@\"\n", b.dir, onCompile, compiler))
	return b
}

func (b *bench) write(name, content string) string {
	return testtool.Write(b.TB, filepath.Join(b.dir, name), content)
}

func (b *bench) read(name string) []byte {
	content, _ := os.ReadFile(filepath.Join(b.dir, name))
	return content
}

func (b *bench) build() (builder.Library, error) { return b.Build(b.Context(), b.op, simd.Scalar) }

func (b *bench) wantCompilations(want int, after string) builder.Library {
	b.Helper()
	lib, err := b.build()
	if got := len(b.read("count")); err != nil || got != want {
		b.Fatalf("after %s there have been %d compilations, want %d; %v", after, got, want, err)
	}
	return lib
}

// waitFor waits until the script has written a process's number to the file.
func (b *bench) waitFor(name string) int {
	for range 6000 {
		if pid, err := strconv.Atoi(string(bytes.TrimSpace(b.read(name)))); err == nil {
			return pid
		}
		time.Sleep(10 * time.Millisecond)
	}
	b.Fatal("the compiler never started")
	return 0
}

func (b *bench) inAnotherProcess() *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run=^TestBuildForAnotherTest$")
	cmd.Env = append(os.Environ(), "SIMDOP_TEST_BENCH="+b.dir)
	return cmd
}

func TestBuildForAnotherTest(t *testing.T) {
	dir := os.Getenv("SIMDOP_TEST_BENCH")
	if dir == "" {
		t.Skip("other tests run this one as their second process")
	}
	must(benchIn(t, dir).build())
}

func withEachCompiler(t *testing.T, test func(*testing.T, string)) {
	for _, compiler := range []string{"gcc", "clang"} {
		t.Run(compiler, func(t *testing.T) { test(t, compiler) })
	}
}

func TestRebuildsOnlyAfterAChange(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		b := newBench(t, compiler, ":")
		first := b.wantCompilations(1, "the first build")
		testtool.Run(t, b.inAnotherProcess())
		b.write("my #$ headers/deep/inner.h", "#define ANSWER 42")
		b.wantCompilations(1, "another process, and a header rewritten as it was")
		b.write("my #$ headers/deep/inner.h", "#define ANSWER 43")
		if b.wantCompilations(2, "a nested header changed").Path == first.Path {
			t.Error("new code has the old path")
		}
		b.write("src/outer.h", "#define ANSWER 44")
		b.wantCompilations(3, "a new header hid the old one")
		b.op.CFlags = []string{"-O1"}
		b.wantCompilations(4, "a flag changed")
		t.Setenv("LDFLAGS", "-s")
		b.wantCompilations(5, "LDFLAGS changed")
		b.write("the cc", string(b.read("the cc"))+"# patched\n")
		lib := b.wantCompilations(6, "the compiler changed")
		must(0, os.Remove(lib.Path))
		b.wantCompilations(7, "the library was removed")
	})
}

func TestSourceEditedDuringTheCompilation(t *testing.T) {
	b := newBench(t, "gcc", `[ -e edited ] || { : >edited; echo '#define ANSWER 7' >'my #$ headers/deep/inner.h'; }`)
	edited := b.wantCompilations(2, "an edit under the compiler")
	b.write("my #$ headers/deep/inner.h", "#define ANSWER 42")
	if b.wantCompilations(3, "the edit was undone").Path == edited.Path {
		t.Error("the old source has the edited one's library")
	}
}

func TestEightBuildersCompileOnce(t *testing.T) {
	b := newBench(t, "gcc", ":")
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if i%2 == 0 {
				if out, err := b.inAnotherProcess().CombinedOutput(); err != nil {
					t.Errorf("%v\n%s", err, out)
				}
			}
			for _, target := range simd.Supported() {
				lib, err := b.Build(t.Context(), b.op, target)
				if content, _ := os.ReadFile(lib.Path); err != nil || !bytes.Contains(content, []byte(`"Target":"`+target.String())) {
					t.Errorf("%v is not a whole library for %v: %v", lib, target, err)
				}
			}
		})
	}
	wg.Wait()
	b.wantCompilations(len(simd.Supported()), "eight builders")
}

func TestFailedCompilationsAreShownAndNotCached(t *testing.T) {
	for script, want := range map[string]string{"exit 1": "exit status 1", "kill -9 $$": "signal: killed", "exit 0": "wrote no library"} {
		b := newBench(t, "gcc", "[ -e mended ] || { echo its own words >&2; "+script+"; }")
		_, err := b.build()
		wantError(t, err, nil, want, "its own words", "the cc' -O3", "op.c")
		if _, ok := errors.AsType[*builder.CompileError](err); !ok || errors.Is(err, builder.ErrTarget) || len(must(b.Cached())) > 0 {
			t.Errorf("%s: the error is of the wrong kind, or something is cached: %v", script, err)
		}
		b.write("mended", "")
		b.wantCompilations(2, "a retry")
	}
}

func TestErrorsInTheOp(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		b := newBench(t, compiler, ":")
		for source, want := range map[string]string{
			"\nint f(void) { return nonsense; }":       "op.c:2:",
			`#include "absent.h"`:                      "absent.h",
			"int g(void); int f(void) { return g(); }": "undefined",
		} {
			b.write("src/op.c", source)
			_, err := b.Build(t.Context(), b.op, simd.Auto)
			wantError(t, err, nil, want, "op for "+simd.Best().String())
		}
	})
}

func TestCC(t *testing.T) {
	testtool.Need(t, "ccache")
	b := newBench(t, "gcc", ":")
	t.Setenv("CCACHE_DIR", t.TempDir())
	script := b.CC[0]
	b.CC = []string{" "}
	for _, cc := range []string{"ccache gcc", "  gcc  ", " ", `"` + script + `" -g`} {
		t.Setenv("CC", cc)
		must(b.build())
	}
	b.wantCompilations(1, "only the last of them was the script")
	for cc, want := range map[string]string{`"gcc`: "close the quote", "absent-cc -m64": "absent-cc -m64", "false": "$ false", "true": "printed no macros"} {
		t.Setenv("CC", cc)
		_, err := b.build()
		wantError(t, err, nil, want)
	}
	t.Setenv("CC", "")
	t.Setenv("PATH", t.TempDir())
	_, err := b.build()
	wantError(t, err, builder.ErrNoCompiler, "set CC")
}

func TestCompilerThatRefusesATarget(t *testing.T) {
	best := simd.Best()
	if best == simd.Scalar {
		t.Skip("there is nothing to fall back from")
	}
	b := newBench(t, "gcc", ":")
	b.write("the cc", `#!/bin/sh
case "$*" in *`+best.Define()+`*) echo unrecognized option >&2; exit 1;; esac
exec gcc "$@"`)
	var log strings.Builder
	b.Builder.Log = &log
	next := simd.Supported()[1]
	if lib := must(b.Build(t.Context(), b.op, simd.Auto)); lib.Target != next || !strings.Contains(log.String(), "falling back") {
		t.Errorf("got %v, and the log\n%s", lib, &log)
	}
	for _, list := range []string{"", "native", "all"} {
		if libs := must(b.Install(t.Context(), b.op, t.TempDir(), list)); slices.ContainsFunc(libs, func(l builder.Library) bool { return l.Target == best }) ||
			!slices.ContainsFunc(libs, func(l builder.Library) bool { return l.Target == next }) {
			t.Errorf("the list %q gives %v", list, libs)
		}
	}
	_, err := b.Build(t.Context(), b.op, best)
	wantError(t, err, builder.ErrTarget, best.String(), "unrecognized option")
	_, err = b.Install(t.Context(), b.op, t.TempDir(), "all "+best.String())
	wantError(t, err, builder.ErrTarget)
	for _, r := range must(b.Report(t.Context())).Targets {
		if r.Name == best.String() && r.Compiles || r.Name == "scalar" && !r.Compiles {
			t.Errorf("the report says %+v", r)
		}
	}
}

// hang makes the first compilation write a fragment, and then wait in a process of its own.
const hang = `[ -e pid ] || { for last; do :; done; echo fragment >"$last"; sleep 600 & echo $$ >pid; wait; }`

func TestBuildAfterAKilledOne(t *testing.T) {
	b := newBench(t, "gcc", hang)
	killed := b.inAnotherProcess()
	must(0, killed.Start())
	orphan := b.waitFor("pid")
	defer func() { _ = syscall.Kill(-orphan, syscall.SIGKILL) }()
	must(0, killed.Process.Kill())
	_ = killed.Wait()
	lib := b.wantCompilations(2, "a build whose compiler outlived it")
	if left := must(filepath.Glob(filepath.Join(filepath.Dir(lib.Path), "scratch*"))); len(left) > 0 || len(must(os.ReadFile(lib.Path))) < 1000 {
		t.Errorf("the fragment is in use, or %v is left", left)
	}
}

func TestCancelEndsTheWaitAndTheCompilation(t *testing.T) {
	b := newBench(t, "gcc", "exec 3>alive; "+hang)
	must(0, syscall.Mkfifo(filepath.Join(b.dir, "alive"), 0o666))
	compiling, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { b.read("alive") }) // returns once every process of the compiler has gone
	var compileErr error
	wg.Go(func() { _, compileErr = b.Build(compiling, b.op, simd.Scalar) })
	b.waitFor("pid")

	waiting, stop := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer stop()
	_, waitErr := b.Build(waiting, b.op, simd.Scalar)
	cleanErr := b.Clean(waiting)
	cancel()
	wg.Wait()
	wantError(t, waitErr, context.DeadlineExceeded)
	wantError(t, cleanErr, context.DeadlineExceeded)
	wantError(t, compileErr, context.Canceled)
}

func TestCleanRemovesOnlyWhatWasBuilt(t *testing.T) {
	b := newBench(t, "gcc", ":")
	b.write("cache/library-of-mine/keep", "mine")
	if lib, cached := must(b.build()), must(b.Cached()); !slices.Equal(cached, []builder.Library{lib}) {
		t.Errorf("the cache lists %v, want %v", cached, lib)
	}
	must(0, b.Clean(t.Context()))
	if cached := must(b.Cached()); len(cached) > 0 || b.read("cache/library-of-mine/keep") == nil {
		t.Errorf("the cache lists %v, or another's file has gone", cached)
	}
}

func TestLibrarySuffixAndLinkFlagsFollowThePlatform(t *testing.T) {
	for macro, want := range map[string][2]string{"__APPLE__": {".dylib", "-dynamiclib"}, "_WIN32": {".dll", "-shared -o"}} {
		b := newBench(t, "gcc", `echo "$*" >args; for last; do :; done; echo library >"$last"; exit`)
		b.CC = append(b.CC, "-U__APPLE__", "-D"+macro)
		if lib := must(b.build()); filepath.Ext(lib.Path) != want[0] || !bytes.Contains(b.read("args"), []byte(want[1])) {
			t.Errorf("with %s: got %v from %s", macro, lib, b.read("args"))
		}
	}
}

func BenchmarkCacheHit(b *testing.B) {
	for _, compiler := range []string{"gcc", "clang"} {
		b.Run(compiler, func(b *testing.B) {
			testtool.Need(b, compiler)
			c := builder.Builder{CC: []string{compiler}, CacheDir: b.TempDir()}
			op := builder.Op{Sources: []string{"../adam/internal/cadam/c/adam.c"}}
			must(c.Build(b.Context(), op, simd.Auto))
			for b.Loop() {
				must(c.Build(b.Context(), op, simd.Auto))
			}
		})
	}
}
