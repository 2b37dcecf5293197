package adam_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/simd"
)

var allTargets, _ = simd.ParseTargets("all")

func skipUnlessUsable(t testing.TB, target simd.Target) {
	if err := target.Check(); err != nil {
		t.Skip(err)
	}
	if target != simd.Scalar && !kernel.HasAssembly(target) {
		t.Skip("this build has no assembly")
	}
}

// onEachTarget runs test on every target, with a visible skip for those that cannot run here.
func onEachTarget(t *testing.T, test func(*testing.T, simd.Target)) {
	for _, target := range allTargets {
		t.Run(target.String(), func(t *testing.T) {
			skipUnlessUsable(t, target)
			test(t, target)
		})
	}
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func newOptimizer(t testing.TB, opts adam.Options, cfg *adam.Config, params ...adam.Parameter) *adam.Optimizer {
	t.Helper()
	o, err := adam.New(opts)
	must(t, err)
	must(t, o.Add(cfg, params...))
	return o
}

func mustStep(t testing.TB, o *adam.Optimizer) adam.Result {
	result, err := o.Step()
	must(t, err)
	return result
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want one of the kind %q", err, kind)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("error %q lacks %q", err, w)
		}
	}
}

func wantNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Fatalf("%s is %v, want %v within %v", what, got, want, tolerance)
	}
}

// convert rounds numbers to an element type.
func convert[T adam.Element, F adam.Float](x []F) []T {
	out := make([]T, len(x))
	for i, f := range x {
		switch p := any(&out[i]).(type) {
		case *float32:
			*p = float32(f)
		case *float64:
			*p = float64(f)
		case *half.BFloat16:
			*p = half.ToBFloat16(float32(f))
		case *half.Float16:
			*p = half.ToFloat16(float32(f))
		}
	}
	return out
}
