//go:build linux

package builder_test

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

func TestVectorHeader(t *testing.T) {
	withEachCompiler(t, func(t *testing.T, compiler string) {
		for _, target := range allTargets {
			t.Run(target.String(), func(t *testing.T) {
				program := filepath.Join(t.TempDir(), "vec")
				cc, run := []string{compiler}, []string{program}
				if target == simd.NEON && runtime.GOARCH != "arm64" {
					testtool.Need(t, "aarch64-linux-gnu-gcc", "qemu-aarch64")
					cc = map[string][]string{"gcc": {"aarch64-linux-gnu-gcc"}, "clang": {"clang", "--target=aarch64-linux-gnu"}}[compiler]
					cc, run = append(cc, "-static"), []string{"qemu-aarch64", program}
				} else if err := target.Check(); err != nil {
					t.Skip(err)
				}
				testtool.Need(t, cc[0])
				t.Parallel()
				flags := must(builder.Flags(target, "-Wall", "-Wextra", "-Werror", "-Iinternal/include"))
				testtool.Run(t, exec.Command(cc[0], slices.Concat(cc[1:], flags, []string{"testdata/vec_test.c", "-lm", "-o", program})...))
				if out := testtool.Run(t, exec.Command(run[0], run[1:]...)); out != "ok\n" {
					t.Error(out)
				}
			})
		}
	})
}
