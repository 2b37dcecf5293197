//go:build linux

package builder_test

import (
	"fmt"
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

// A machine compiles and runs programs for one target, natively or on an emulator.
type machine struct {
	cc, emulator []string
	unusable     error // why it can only compile
}

func machineFor(t *testing.T, compiler string, target simd.Target) machine {
	m := machine{cc: []string{compiler}, unusable: target.Check()}
	if target.Parent() == simd.NEON && runtime.GOARCH != "arm64" {
		testtool.Need(t, "aarch64-linux-gnu-gcc", "qemu-aarch64")
		m = machine{cc: []string{"aarch64-linux-gnu-gcc", "-static"}, emulator: []string{"qemu-aarch64"}}
		if compiler == "clang" {
			m.cc = []string{"clang", "--target=aarch64-linux-gnu", "-static"}
		}
	} else if m.unusable != nil && runtime.GOARCH != "amd64" {
		t.Skip(m.unusable)
	}
	testtool.Need(t, m.cc[0])
	return m
}

// compile returns the path of the compiler's output.
func (m machine) compile(t *testing.T, target simd.Target, args ...string) string {
	out := filepath.Join(t.TempDir(), "out")
	flags := must(builder.Flags(target, "-Wall", "-Wextra", "-Werror", "-Iinternal/include"))
	testtool.Run(t, exec.Command(m.cc[0], slices.Concat(m.cc[1:], flags, args, []string{"-o", out})...))
	return out
}

func (m machine) run(t *testing.T, program string) string {
	command := append(slices.Clone(m.emulator), program)
	return testtool.Run(t, exec.Command(command[0], command[1:]...))
}

// Each testdata/vec*_test.c is a program that prints "ok". They are compiled as one, since
// reading <immintrin.h> is much of the cost, so their static names must differ.
func TestVectorHeaders(t *testing.T) {
	t.Parallel()
	programs := must(filepath.Glob("testdata/vec*_test.c"))
	var source, calls string
	for i, program := range programs {
		source += fmt.Sprintf("#define main main%d\n#include %q\n#undef main\n", i, program)
		calls += fmt.Sprintf("main%d() | ", i)
	}
	all := testtool.Write(t, filepath.Join(t.TempDir(), "all.c"), source+"int main(void) { return "+calls+"0; }\n")
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, target := range append(simd.All(), simd.Tiers()...) {
			t.Run(target.String(), func(t *testing.T) {
				m := machineFor(t, compiler, target)
				t.Parallel()
				if m.unusable != nil {
					m.compile(t, target, "-O0", "-I.", all, "-lm") // optimising is most of the cost
					t.Skip("it compiles, but ", m.unusable)
				}
				if out := m.run(t, m.compile(t, target, "-I.", all, "-lm")); out != strings.Repeat("ok\n", len(programs)) {
					t.Error(out)
				}
			})
		}
	})
}

func TestHeadersCompileAsCXX(t *testing.T) {
	t.Parallel()
	testtool.Need(t, "g++", "aarch64-linux-gnu-g++")
	var source string
	for _, header := range []string{"op", "vec", "vec_f64", "vec_half", "vec_int", "vec_mask", "vec_math"} {
		source += "#include <simdop/" + header + ".h>\n"
	}
	source += "void f(size_t n, float *x) { VF32_FOR(i, lanes, n) vf32_store_n(x + i, lanes, vf32_exp(vf32_load_n(x + i, lanes))); }\n"
	all := testtool.Write(t, filepath.Join(t.TempDir(), "all.cc"), source)
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, target := range append(simd.All(), simd.Tiers()...) {
			t.Run(target.String(), func(t *testing.T) {
				machineFor(t, compiler, target).compile(t, target, "-std=c++17", "-fsyntax-only", all)
			})
		}
	})
}

// clang defines macros for the first of these flags, and none for the second.
func TestVectorHeadersUnderFastMath(t *testing.T) {
	t.Parallel()
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, target := range simd.All() {
			t.Run(target.String(), func(t *testing.T) {
				m := machineFor(t, compiler, target)
				if m.unusable != nil {
					t.Skip(m.unusable)
				}
				t.Parallel()
				strict := m.compile(t, simd.Scalar, "-O0", "-DNAME=strict", "-c", "testdata/fast_math.c")
				for _, flag := range []string{"-Ofast", "-funsafe-math-optimizations"} {
					fast := m.compile(t, target, flag, "-DNAME=fast", "-c", "testdata/fast_math.c")
					if out := m.run(t, m.compile(t, simd.Scalar, "-O0", "testdata/fast_math_main.c", strict, fast, "-lm")); out != "ok\n" {
						t.Errorf("with %s: %s", flag, out)
					}
				}
			})
		}
	})
}

// A call to fmaf would be right, and slow.
func TestScalarFMAIsInline(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("vf32_fma may call fmaf on", runtime.GOARCH)
	}
	withEachCompiler(t, func(t *testing.T, compiler string) {
		testtool.Need(t, compiler)
		cmd := exec.Command(compiler, append(must(builder.Flags(simd.Scalar, "-Iinternal/include")), "-S", "-o", "-", "-xc", "-")...)
		cmd.Stdin = strings.NewReader("#include <simdop/vec.h>\nfloat f(float a, float b, float c) { return vf32_fma(a, b, c); }\n")
		if assembly := testtool.Run(t, cmd); strings.Contains(assembly, "fmaf") {
			t.Errorf("vf32_fma calls fmaf:\n%s", assembly)
		}
	})
}
