//go:build linux || darwin

package builder_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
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
	b.write("the cc", fmt.Sprintf("#!/bin/sh\ncd '%s'\ncase \"$*\" in *\" -c \"*) echo >>count; %s;; esac\nexec %s \"$@\"\n", b.dir, onCompile, compiler))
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

// answer builds the op, and calls it.
func (b *bench) answer() int32 {
	b.Helper()
	lib, err := b.build()
	if err != nil {
		b.Fatal(err)
	}
	return must(jit.Bind[func() int32](must(jit.Open(lib.Path)), "answer"))()
}

func (b *bench) wantAnswer(want int32, after string) {
	b.Helper()
	if got := b.answer(); got != want {
		b.Errorf("after %s the answer is %d, want %d", after, got, want)
	}
}
