//go:build linux || darwin

package builder_test

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/builder/jit"
	"github.com/simdop/simdop/simd"
)

// shifts is code for which a compiler takes BMI2, SSE4 and AVX if it may.
const shifts = `#include <simdop/op.h>
SIMDOP_EXPORT uint64_t f(size_t n, float x[n], uint64_t a) {
	for (size_t i = 0; i < n; i++)
		x[i] = __builtin_truncf(x[i]) + 1;
	return (a << n) + __builtin_clzll(a);
}
`

func TestLibraryRunsOnTheLeastCPUOfItsTarget(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("needs qemu-user and x86")
	}
	testtool.Need(t, "qemu-x86_64")
	least := map[simd.Target]string{simd.Scalar: "qemu64,-pni", simd.AVX2: "Haswell,-bmi2,-abm,-movbe"}
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, c := range []struct {
			target             simd.Target
			inCC, cflags, flag string
		}{
			{simd.Scalar, "-march=haswell", "", ""},
			{simd.Scalar, "", "-march=nocona -mtune=haswell -O2", ""},
			{simd.Scalar, "", "-march=skylake", ""},
			{simd.AVX2, "-march=native", "", ""},
			{simd.AVX2, "", "", "-march=x86-64-v3"},
		} {
			b := newBench(t, compiler, ":")
			t.Setenv("CFLAGS", c.cflags)
			b.CC, b.op.CFlags = append(b.CC, c.inCC), []string{c.flag}
			b.write("src/op.c", shifts)
			main := b.write("main.c", "#include <stdio.h>\n#include \"op.h\"\nint main(void) { float x[20] = {0}; printf(\"%d\", (int)f(20, x, 1)); }")
			lib := must(b.Install(t.Context(), b.op, b.dir, c.target.String()))[0].Path
			testtool.Run(t, exec.Command(compiler, "-I"+filepath.Dir(lib), main, lib, "-o", main+".out"))
			if out := testtool.Run(t, exec.Command("qemu-x86_64", "-cpu", least[c.target]+",check=off", main+".out")); out != "1048639" {
				t.Errorf("%+v: got %s", c, out)
			}
		}
	})
}

func TestExtensionThatCannotBeTakenBackIsNamed(t *testing.T) {
	for compiler, c := range map[string][2]string{"x86_64-linux-gnu-gcc": {"-march=haswell", "bmi2"}, "aarch64-linux-gnu-gcc": {"-march=armv8.4-a", "dotprod"}} {
		t.Run(compiler, func(t *testing.T) {
			b := newBench(t, compiler, ":")
			b.CC = append(b.CC, c[0])
			must(b.build())
			b.write("the cc", "#!/bin/sh\nexec "+compiler+` "$@" `+c[0])
			_, err := b.build()
			wantError(t, err, builder.ErrFlag, "the cc", c[1], "scalar")
		})
	}
}

func TestComplexProductHasTheSameBitsOnEveryTarget(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		b := newBench(t, compiler, ":")
		b.op = builder.Op{Sources: []string{must(filepath.Abs("testdata/complex.c"))}, CFlags: []string{"-ftree-vectorize"}}
		x, want := make([]float32, 128), make([]float32, 128)
		for i := range x {
			x[i] = 1 / float32(i+3)
		}
		for i := 0; i < len(x); i += 2 {
			want[i], want[i+1] = float32(x[i]*x[i])-float32(x[i+1]*x[i+1]), float32(x[i]*x[i+1])+float32(x[i+1]*x[i])
		}
		for _, target := range simd.Supported() {
			got := make([]float32, len(x))
			must(jit.Bind[func(int, []float32, []float32, []float32)](must(jit.Open(must(b.Build(t.Context(), b.op, target)).Path)), "product"))(len(x)/2, x, x, got)
			if !slices.Equal(got, want) {
				t.Errorf("%v has other bits", target)
			}
		}
	})
}

func TestFastMathLibraryLeavesAProgramsModeAlone(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, flag := range []string{"-Ofast", "-ffast-math", "-funsafe-math-optimizations"} {
			b := newBench(t, compiler, ":")
			b.op.CFlags = []string{flag}
			main := b.write("main.c", "int answer(void);\nint main(void) { volatile float x = 1e-40f; return answer() * x == 0; }")
			testtool.Run(t, exec.Command(compiler, main, must(b.Install(t.Context(), b.op, b.dir, "scalar"))[0].Path, "-Wl,-rpath,"+b.dir+"/scalar", "-o", main+".out"))
			testtool.Run(t, exec.Command(main+".out"))
		}
	})
}
