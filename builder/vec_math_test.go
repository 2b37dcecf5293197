//go:build linux

package builder_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

// One target is enough for the errors: TestVectorHeaders holds all to the same bits on a sample.
func TestVectorMathOnEveryFloat(t *testing.T) {
	if os.Getenv("SIMDOP_LONG_TESTS") != "1" {
		t.Skip("takes minutes; set SIMDOP_LONG_TESTS=1")
	}
	testtool.Need(t, "gcc")
	program := filepath.Join(t.TempDir(), "vec")
	flags := must(builder.Flags(simd.Best(), "-Iinternal/include", "-DEVERY_FLOAT=1"))
	testtool.Run(t, exec.Command("gcc", append(flags, "testdata/vec_float_test.c", "-lm", "-o", program)...))
	out := testtool.Run(t, exec.Command(program))
	t.Logf("on %v:\n%s", simd.Best(), out)
	if !strings.HasSuffix(out, "ok\n") {
		t.Fail()
	}
}
