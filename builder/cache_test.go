//go:build linux || darwin

package builder_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
	"github.com/simdop/simdop/simd"
)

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
		must(os.Stat(b.wantCompilations(6, "the library was removed, and its object was not").Path))
	})
}

func TestHeaderThatAppearsOrChanges(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		b := newBench(t, compiler, ":")
		t.Setenv("CPATH", filepath.Join(b.dir, "first")+":"+filepath.Join(b.dir, "tab\tand\\slash"))
		b.write("my #$ headers/outer.h", "#if __has_include(<opt/a/t.h>)\n#include <opt/a/t.h>\n#else\n#define ANSWER 1\n#endif")
		b.wantAnswer(1, "the first build")
		b.write("tab\tand\\slash/opt/a/t.h", "#define ANSWER 2")
		b.wantAnswer(2, "a header appeared")
		b.write("tab\tand\\slash/opt/a/t.h", "#define ANSWER 3")
		b.wantAnswer(3, "a header with an odd path changed")
		b.write("first/opt/a/t.h", "#define ANSWER 4")
		b.wantAnswer(4, "a header hid it")
	})
}

func TestStaticLibraryThatChanges(t *testing.T) {
	testtool.Need(t, "ar")
	if runtime.GOOS != "linux" {
		t.Skip("the flags are GNU ld's")
	}
	for _, flags := range []string{"-Llib -l:libh.a", "-Wl,--whole-archive,lib/libh.a,--no-whole-archive", "-Wl,-Llib -lh", "-lh", "@lib/flags"} {
		b := newBench(t, testtool.CC, ":")
		t.Setenv("LIBRARY_PATH", filepath.Join(b.dir, "lib"))
		b.write("my #$ headers/outer.h", "int h(void);\n#define ANSWER h()")
		b.write("lib/flags", "-Llib -lh")
		b.op.LDFlags = strings.Fields(flags)
		for _, n := range []int32{1, 2, 1} {
			b.write("lib/h.c", fmt.Sprintf("int h(void) { return %d; }", n))
			testtool.Run(t, exec.Command("sh", "-ec", `cd "$0"; $1 -fPIC -c h.c; ar rc libh.a h.o`, filepath.Join(b.dir, "lib"), testtool.CC))
			b.wantAnswer(n, "a change under "+flags)
		}
		if b.wantCompilations(1, "only the library changed"); len(must(b.Cached())) != 2 {
			t.Errorf("two archives gave the libraries %v", must(b.Cached()))
		}
	}
}

func TestResponseFileThatChanges(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
	b.write("my #$ headers/outer.h", "#define ANSWER ((char)255)")
	b.op.CFlags = []string{"@" + b.write("flags", "-fwrapv")}
	b.wantCompilations(1, "the first build")
	b.write("flags", "-fno-wrapv")
	b.wantCompilations(2, "a flag changed that no macro shows")
}

func TestFileThatOnlyAFlagNames(t *testing.T) {
	// Each file defines the symbol "value" for the assembler, where no preprocessor sees it.
	for flag, format := range map[string]string{
		"@outer": "-Wa,--defsym,value=%d", "-Wa,@named": "--defsym value=%d", "-specs=named": "*asm:\n+ --defsym value=%d\n\n",
	} {
		t.Run(flag, func(t *testing.T) {
			testtool.NeedGNU(t)
			b := newBench(t, "gcc", ":")
			t.Chdir(b.dir)
			b.write("outer", "-O1 @named")
			b.write("my #$ headers/outer.h", tableIn(`".byte value"`))
			b.op.CFlags = []string{flag}
			for _, n := range []int32{1, 2} {
				b.write("named", fmt.Sprintf(format, n))
				b.wantAnswer(n, "a change of the file")
			}
		})
	}
}

// tableIn returns a header whose answer is the first byte that the given string of assembly emits.
func tableIn(assembly string) string {
	return `extern const char table[] __asm__("table") __attribute__((visibility("hidden")));
		__asm__(".data\ntable:\n" ` + assembly + ` "\n.text");
		#define ANSWER table[0]`
}

func TestFileThatTheAssemblerReads(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for assembly, format := range map[string]string{
			`".incbin \"table\""`: "%c", `".INC" "bin\t\"table\""`: "%c", `".include \"table\""`: ".byte %d\n",
		} {
			b := newBench(t, compiler, ":")
			b.write("my #$ headers/outer.h", tableIn(assembly))
			for _, n := range []int32{1, 2, 1} {
				b.write("table", fmt.Sprintf(format, n))
				b.wantAnswer(n, "a change under "+assembly)
			}
		}
	})
}

func TestSourceEditedDuringTheCompilation(t *testing.T) {
	const edit = `h='my #$ headers/deep/inner.h'; cp -p "$h" was; echo '#define ANSWER 17' >"$h"`
	for script, want := range map[string]int32{
		edit: 17,
		edit + "; " + testtool.CC + ` "$@"; cp -p was "$h"; exit`: 42, // put back, with its size and its time
		`echo '#define ANSWER 18' >src/outer.h`:                   18,
	} {
		b := newBench(t, testtool.CC, "[ -e edited ] || { : >edited; "+script+"; }")
		b.wantAnswer(want, script)
		b.write("my #$ headers/deep/inner.h", "#define ANSWER 42")
		_ = os.Remove(filepath.Join(b.dir, "src/outer.h"))
		b.wantAnswer(42, script+", and its undoing")
	}
}

func TestTimeOfDayDoesNotRebuild(t *testing.T) {
	b := newBench(t, testtool.CC, "sleep 1")
	b.write("my #$ headers/outer.h", "#define ANSWER __TIME__[7]")
	b.wantCompilations(1, "a second has passed")
}

func TestDamagedFilesAreBuiltAgain(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
	lib := must(b.build())
	whole := must(os.ReadFile(lib.Path))
	for i, damage := range []func([]byte) []byte{
		func(file []byte) []byte { return file[:len(file)/2] },
		func(file []byte) []byte { file[len(file)/2]++; return file },
	} {
		for _, path := range must(filepath.Glob(filepath.Join(filepath.Dir(lib.Path), "*o"))) {
			must(0, os.WriteFile(path, damage(must(os.ReadFile(path))), 0o666))
		}
		if !bytes.Equal(must(os.ReadFile(b.wantCompilations(2+i, "damage").Path)), whole) {
			t.Error("the library is still damaged")
		}
	}
}

func TestCleanBesideBuilds(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
	ctx, stop := context.WithCancel(t.Context())
	var cleaner sync.WaitGroup
	cleaner.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if err := b.Clean(t.Context()); err != nil {
				t.Error(err)
			}
		}
	})
	defer cleaner.Wait()
	defer stop()
	for range 3 {
		must(b.Install(t.Context(), b.op, t.TempDir(), "auto scalar"))
	}
	must(jit.Load(t.Context(), &b.Builder, b.op))
}

func TestBuildWithNoCacheDirectory(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
	b.CacheDir = ""
	for _, home := range []string{"", os.DevNull} {
		temporary := t.TempDir()
		for name, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": "", "SIMDOP_CACHE": "", "TMPDIR": temporary} {
			t.Setenv(name, value)
		}
		must(os.Stat(must(b.Install(t.Context(), b.op, filepath.Join(b.dir, "out"), ""))[0].Path))
		if left := must(os.ReadDir(temporary)); len(left) > 0 {
			t.Errorf("Install has left %v", left)
		}
		b.wantAnswer(42, "a build with no cache")
	}
}

func TestEightBuildersCompileOnce(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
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

// hang makes the first compilation write a fragment, and then wait in a process of its own.
const hang = `[ -e pid ] || { for last; do :; done; echo fragment >"$last"; sleep 600 & echo $$ >pid; wait; }`

func TestBuildAfterAKilledOne(t *testing.T) {
	b := newBench(t, testtool.CC, hang)
	t.Setenv("TMPDIR", t.TempDir())
	killed := b.inAnotherProcess()
	must(0, killed.Start())
	orphan := b.waitFor("pid")
	defer func() { _ = syscall.Kill(-orphan, syscall.SIGKILL) }()
	must(0, killed.Process.Kill())
	_ = killed.Wait()
	b.wantCompilations(2, "a build whose compiler outlived it")
	b.wantAnswer(42, "that build")
}

func TestCancelEndsTheWaitAndTheCompilation(t *testing.T) {
	b := newBench(t, testtool.CC, "exec 3>alive; "+hang)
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
	b := newBench(t, testtool.CC, ":")
	b.write("cache/library-of-mine/keep", "mine")
	if lib, cached := must(b.build()), must(b.Cached()); !slices.Equal(cached, []builder.Library{lib}) {
		t.Errorf("the cache lists %v, want %v", cached, lib)
	}
	must(0, b.Clean(t.Context()))
	if cached := must(b.Cached()); len(cached) > 0 || b.read("cache/library-of-mine/keep") == nil {
		t.Errorf("the cache lists %v, or another's file has gone", cached)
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
