// Package optest runs a test of a generated package on each of its variants.
package optest

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/simdop/simdop/simd"
)

const childVariable = "SIMDOP_OPTEST"

// EachTarget runs test as a subtest for each target. variant is the generated
// package's Target function. What this CPU cannot run, or the package does not
// have, is a visible skip.
//
// A package picks its variant once, so each target below the best runs in a new
// process of the test binary, under SIMDOP_MAX_TARGET.
func EachTarget(t *testing.T, variant func() simd.Target, test func(*testing.T)) {
	for _, target := range simd.All() {
		t.Run(target.String(), func(t *testing.T) {
			switch err := target.Check(); {
			case err != nil:
				t.Skip(err)
			case variant() == target:
				test(t)
			case simd.Best() == target || os.Getenv(childVariable) != "":
				t.Skipf("this build of the package has no %v variant", target)
			default:
				rerun(t, target)
			}
		})
	}
}

func rerun(t *testing.T, target simd.Target) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	args := []string{"-test.v", "-test.run=^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
	if testing.Short() {
		args = append(args, "-test.short")
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), childVariable+"=1", "SIMDOP_MAX_TARGET="+target.String())
	out, err := cmd.CombinedOutput()
	switch text := string(out); {
	case err == nil && strings.Contains(text, "--- PASS: "+t.Name()+" "):
	case err == nil && strings.Contains(text, "--- SKIP: "+t.Name()+" "):
		t.Skip(text)
	default:
		t.Fatalf("under SIMDOP_MAX_TARGET=%v: %v\n%s", target, err, text)
	}
}
