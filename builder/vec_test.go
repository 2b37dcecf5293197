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

// Each testdata/vec*_test.c is a program that prints "ok". They are compiled as one, since
// reading <immintrin.h> is much of the cost, so their static names must differ.
func TestVectorHeaders(t *testing.T) {
	programs := must(filepath.Glob("testdata/vec*_test.c"))
	var source, calls string
	for i, program := range programs {
		source += fmt.Sprintf("#define main main%d\n#include %q\n#undef main\n", i, program)
		calls += fmt.Sprintf("main%d() | ", i)
	}
	source += "int main(void) { return " + calls + "0; }\n"
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, target := range append(simd.All(), simd.Tiers()...) {
			t.Run(target.String(), func(t *testing.T) {
				program := filepath.Join(t.TempDir(), "vec")
				cc, run := []string{compiler}, []string{program}
				unusable := target.Check()
				if target.Parent() == simd.NEON && runtime.GOARCH != "arm64" {
					testtool.Need(t, "aarch64-linux-gnu-gcc", "qemu-aarch64")
					cc = map[string][]string{"gcc": {"aarch64-linux-gnu-gcc"}, "clang": {"clang", "--target=aarch64-linux-gnu"}}[compiler]
					cc, run, unusable = append(cc, "-static"), []string{"qemu-aarch64", program}, nil
				} else if unusable != nil && runtime.GOARCH != "amd64" {
					t.Skip(unusable)
				}
				testtool.Need(t, cc[0])
				t.Parallel()
				flags := must(builder.Flags(target, "-Wall", "-Wextra", "-Werror", "-Iinternal/include"))
				if unusable != nil {
					flags = append(flags, "-O0") // it will not run, and optimising is most of the cost
				}
				compile := exec.Command(cc[0], slices.Concat(cc[1:], flags, []string{"-xc", "-", "-lm", "-o", program})...)
				compile.Stdin = strings.NewReader(source)
				testtool.Run(t, compile)
				if unusable != nil {
					t.Skip("it compiles, but ", unusable)
				}
				if out := testtool.Run(t, exec.Command(run[0], run[1:]...)); out != strings.Repeat("ok\n", len(programs)) {
					t.Error(out)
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
