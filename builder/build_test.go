//go:build linux || darwin

package builder_test

import (
	"bytes"
	"debug/pe"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

func TestFailedCompilationsAreShownAndNotCached(t *testing.T) {
	for script, want := range map[string]string{"exit 1": "exit status 1", "kill -9 $$": "signal: killed", "exit 0": "wrote no output"} {
		b := newBench(t, testtool.CC, "[ -e mended ] || { echo its own words >&2; "+script+"; }")
		_, err := b.build()
		wantError(t, err, nil, want, "its own words", "the cc' -", " -O3 ", "op.c")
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
			"\nint f(void) { return nonsense; }":                   "op.c:2:",
			`#include "absent.h"`:                                  "absent.h",
			"int nowhere(void); int f(void) { return nowhere(); }": "nowhere",
		} {
			b.write("src/op.c", source)
			_, err := b.Build(t.Context(), b.op, simd.Auto)
			wantError(t, err, nil, want, "op for "+simd.Best().String())
		}
	})
}

func TestCC(t *testing.T) {
	testtool.Need(t, "ccache")
	b := newBench(t, testtool.CC, ":")
	t.Setenv("CCACHE_DIR", t.TempDir())
	script := b.CC[0]
	b.CC = []string{" "}
	for _, cc := range []string{"ccache " + testtool.CC, "  " + testtool.CC + "  ", " ", `"` + script + `" -g`} {
		t.Setenv("CC", cc)
		must(b.build())
	}
	b.wantCompilations(1, "only the last of them was the script")
	for cc, want := range map[string]string{`"gcc`: "close the quote", "absent-cc -m64": "absent-cc -m64", "false": "$ false", "true": "wrote no output"} {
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
	b := newBench(t, testtool.CC, ":")
	b.write("the cc", `#!/bin/sh
case "$*" in *`+best.Define()+`*) echo unrecognized option >&2; exit 1;; esac
exec `+testtool.CC+` "$@"`)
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

func TestFlagsThatAskForMoreThanALibrary(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, flags := range []string{"-MMD -MP", "-MD -MF deps.d", "-M", "-fsanitize=address", "-fopenmp", "-flto -g", "-Wall -Wextra -Werror -Wl,-s"} {
			t.Run(flags, func(t *testing.T) {
				b := newBench(t, compiler, ":")
				if !strings.HasPrefix(flags, "-M") { // the others need libraries or a linker that a machine may lack
					source := b.write("empty.c", "int nothing;")
					testtool.NeedToRun(t, exec.Command(compiler, append(strings.Fields(flags), "-shared", "-fPIC", source, "-o", source+".so")...))
				}
				b.write("my #$ headers/outer.h", "static volatile int a[2], i;\n#define ANSWER a[i]\n")
				t.Setenv("CFLAGS", flags)
				if _, err := b.build(); err != nil || b.read("deps.d") != nil {
					t.Errorf("%v, or a file was left", err)
				}
			})
		}
	})
}

func TestLibraryHasItsOwnName(t *testing.T) {
	t.Run("dll", func(t *testing.T) {
		b := newBench(t, "x86_64-w64-mingw32-gcc", ":")
		lib := must(b.Install(t.Context(), b.op, t.TempDir(), "scalar"))[0]
		exports := must(must(pe.Open(lib.Path)).Section(".edata").Data())
		if filepath.Base(lib.Path) != "libop.dll" || !bytes.Contains(exports, []byte("libop.dll\x00answer\x00")) {
			t.Errorf("%s has the export table %q", lib.Path, exports)
		}
	})
	t.Run("dylib", func(t *testing.T) {
		testtool.Need(t, "ld.lld")
		b := newBench(t, "clang", ":")
		b.op.CFlags = []string{"--target=arm64-apple-macos11", "-ffreestanding", "-nostdlib", "-fuse-ld=lld", "-mlinker-version=600"}
		if lib := must(b.Install(t.Context(), b.op, t.TempDir(), "scalar"))[0]; filepath.Base(lib.Path) != "libop.dylib" ||
			!bytes.Contains(must(os.ReadFile(lib.Path)), []byte("@rpath/libop.dylib\x00")) {
			t.Errorf("%s does not name itself", lib.Path)
		}
	})
}

func TestHeaderDeclaresTheStructsOnEveryPlatform(t *testing.T) {
	for compiler, flags := range map[string]string{
		"x86_64-w64-mingw32-gcc": "", "clang": "--target=arm64-apple-macos11 -ffreestanding -nostdlib -fuse-ld=lld -mlinker-version=600",
	} {
		t.Run(compiler, func(t *testing.T) {
			testtool.Need(t, "ld.lld")
			b := newBench(t, compiler, ":")
			b.op.CFlags = strings.Fields(flags)
			b.write("src/op.c", "#include <simdop/op.h>\nenum { N = 3 };\nstruct s { short a[N]; };\nSIMDOP_EXPORT void f(struct s x[N]) {}")
			must(b.Install(t.Context(), b.op, b.dir, "scalar"))
			if header := string(b.read("scalar/op.h")); !strings.Contains(header, "\tint16_t a[3];\n} s;\n\nvoid f(s x[3]);") {
				t.Errorf("the header is\n%s", header)
			}
		})
	}
}

func TestInstallReplacesOnlyItsOwnFiles(t *testing.T) {
	for _, mine := range []string{"scalar/op.h", "scalar/libop.so", "scalar"} {
		b := newBench(t, testtool.CC, ":")
		if runtime.GOOS == "darwin" {
			mine = strings.Replace(mine, ".so", ".dylib", 1)
		}
		path := b.write("out/"+mine, "mine")
		_, err := b.Install(t.Context(), b.op, filepath.Join(b.dir, "out"), "auto scalar")
		wantError(t, err, nil, path)
		if all := must(filepath.Glob(filepath.Join(b.dir, "out/*"))); len(all) != 1 || string(b.read("out/"+mine)) != "mine" {
			t.Errorf("beside %s there is %v, or it has changed", mine, all)
		}
	}
}

func TestHeaderKeepsCommentsAsText(t *testing.T) {
	b := newBench(t, testtool.CC, ":")
	b.write("src/op.c", "#include <simdop/op.h>\n/* One \\ \n * two ??/ */\nSIMDOP_EXPORT void f(void) {}\n")
	must(b.Install(t.Context(), b.op, b.dir, "scalar"))
	text := testtool.Run(t, exec.Command(testtool.CC, "-std=c11", "-w", "-E", filepath.Join(b.dir, "scalar/op.h")))
	if !strings.Contains(text, "void f(void);") || !bytes.Contains(b.read("scalar/op.h"), []byte("// two ??/")) {
		t.Errorf("the prototype or its comment is lost:\n%s", b.read("scalar/op.h"))
	}
}

// Each export is a library of its own, since one char makes them all unsigned. With clang, a
// function relies on its caller to extend a char, and an optimized caller does so by the header's type.
func TestHeaderServesACProgram(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ source, call string }{
		"char":         {"SIMDOP_EXPORT int widen(char x) { return x; }", "widen((char)200)"},
		"char result":  {"char SIMDOP_EXPORT narrow(const char s[2]) { return s[0]; }", `narrow("\310")`},
		"char typedef": {"typedef char letter; SIMDOP_EXPORT letter same(int n, const letter x) { return x; }", "same(0, (char)200)"},
		"char unbound": {"SIMDOP_EXPORT int add(const char *s, signed char y, const char x) { return *s + y + x; }", `add("\1", -1, (char)200)`},
		"char field":   {"struct s { char c; }; SIMDOP_EXPORT void set(struct s x[1]) { x->c = 200; }", "({ s x; set(&x); x.c; })"},
		"struct names": {
			"struct p { int v; }; struct f { struct p p; }; SIMDOP_EXPORT int f(struct p p[1], struct p q[1], struct f r[1]) { return p->v + q->v + r->p.v; }",
			"f(&(p){100}, &(p){60}, &(struct f){{40}})",
		},
		"letters": {"SIMDOP_EXPORT int maß(int größe, int a$b) { return größe + a$b; }", "maß(150, 50)"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, "clang", ":")
			b.write("src/op.c", "#include <simdop/op.h>\n"+c.source)
			lib := must(b.Install(t.Context(), b.op, b.dir, "scalar"))[0].Path
			main := b.write("main.c", "#include <stdio.h>\n#include \"scalar/op.h\"\nint main(void) { printf(\"%d\", "+c.call+"); }")
			testtool.Run(t, exec.Command("clang", "-O1", "-Wall", "-Werror", main, lib, "-Wl,-rpath,"+filepath.Dir(lib), "-o", main+".out"))
			if got := testtool.Run(t, exec.Command(main+".out")); got != "200" {
				t.Errorf("%s is %s, want 200, with the header\n%s", c.call, got, b.read("scalar/op.h"))
			}
		})
	}
}

// twoWriters is a Log that takes the commands apart.
type twoWriters struct {
	strings.Builder
	commands strings.Builder
}

func (w *twoWriters) Commands() io.Writer { return &w.commands }

func TestLogHasTheCommandsUnlessItTakesThemApart(t *testing.T) {
	b := newBench(t, testtool.CC, "echo '$ the compiler says' >&2")
	var one strings.Builder
	var two twoWriters
	for _, b.Builder.Log = range []io.Writer{&one, &two} {
		b.CacheDir = t.TempDir()
		must(b.build())
	}
	const command = "-ffp-contract=off"
	if !strings.Contains(one.String(), command) || !strings.Contains(two.commands.String(), command) ||
		strings.Contains(two.String(), command) || !strings.Contains(two.String(), "$ the compiler says") {
		t.Errorf("one writer has\n%s\nand two have\n%s\nand\n%s", &one, &two, &two.commands)
	}
}
