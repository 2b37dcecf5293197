// Package optest runs a test or a benchmark of a generated package on each of its variants.
//
// A package picks its variant once, so each one below the best runs in a new process
// of the test binary, under SIMDOP_MAX_TARGET.
package optest

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/simdop/simdop/simd"
)

const childVariable = "SIMDOP_OPTEST"

var targets = append(simd.All(), simd.Tiers()...)

// EachTarget runs test as a subtest for each target and tier. variant is the generated
// package's Target function. What this CPU cannot run, or the package does not
// have, is a visible skip.
//
// It may be called inside [testing.F.Fuzz]. Plain go test then runs the corpus on each target.
// Under go test -fuzz, test runs only on the variant in use, which SIMDOP_MAX_TARGET chooses.
func EachTarget(t *testing.T, variant func() simd.Target, test func(*testing.T)) {
	if isFuzzing() { // no other process has this input
		t.Run(variant().String(), test)
		return
	}
	for _, target := range targets {
		t.Run(target.String(), func(t *testing.T) {
			if isInUse(t, target, variant()) {
				test(t)
			} else if out := rerun(t, target, "-test.run="+only(t)); !strings.Contains(out, "--- PASS: "+t.Name()+" ") {
				t.Fatalf("under SIMDOP_MAX_TARGET=%v, the test did not run:\n%s", target, out)
			}
		})
	}
}

// Benchmark times op on each target and tier, and then twin, as sub-benchmarks. Each
// makes one call. variant is as for [EachTarget], and twin may be nil.
func Benchmark(b *testing.B, variant func() simd.Target, op, twin func()) {
	for _, target := range targets {
		var out string
		b.Run(target.String(), func(b *testing.B) {
			if isInUse(b, target, variant()) {
				loop(b, op)
				return
			}
			if out == "" { // this function runs again for each value of b.N
				out = rerun(b, target, "-test.run=^$", "-test.bench="+only(b), "-test.benchtime="+flag.Lookup("test.benchtime").Value.String())
			}
			found := nanoseconds.FindStringSubmatch(out)
			if found == nil {
				b.Fatalf("under SIMDOP_MAX_TARGET=%v, the benchmark did not run:\n%s", target, out)
			}
			ns, _ := strconv.ParseFloat(found[1], 64)
			b.ReportMetric(ns, "ns/op")
		})
	}
	if twin != nil {
		b.Run("twin", func(b *testing.B) { loop(b, twin) })
	}
}

// isFuzzing reports whether this is one of the processes to which go test -fuzz hands its inputs.
func isFuzzing() bool {
	worker := flag.Lookup("test.fuzzworker")
	return worker != nil && worker.Value.String() == "true"
}

var nanoseconds = regexp.MustCompile(`([\d.]+) ns/op`)

func loop(b *testing.B, call func()) {
	for b.Loop() {
		call()
	}
}

// isInUse reports whether this process runs target, and skips if no other one could.
func isInUse(t testing.TB, target, inUse simd.Target) bool {
	if err := target.Check(); err != nil {
		t.Skip(err)
	}
	if inUse != target && (simd.Pick(target, inUse) == target || os.Getenv(childVariable) != "") {
		t.Skipf("this build of the package has no %v variant that this CPU can run", target)
	}
	return inUse == target
}

// only is the pattern that selects t alone.
func only(t testing.TB) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
}

// rerun returns the output of the test binary under a cap at target. If that fails or skips, so does t.
func rerun(t testing.TB, target simd.Target, args ...string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, append(args, "-test.v", "-test.short="+strconv.FormatBool(testing.Short()))...)
	cmd.Env = append(os.Environ(), childVariable+"=1", "SIMDOP_MAX_TARGET="+target.String())
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("under SIMDOP_MAX_TARGET=%v: %v\n%s", target, err, out)
	}
	if regexp.MustCompile(`--- SKIP: ` + regexp.QuoteMeta(t.Name()) + `\s`).Match(out) {
		t.Skip(string(out))
	}
	return string(out)
}
