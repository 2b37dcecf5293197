package target

import (
	"errors"
	"fmt"
	"testing"

	"github.com/simdop/simdop/simd"
)

func TestSpellingsFollowFromTheRow(t *testing.T) {
	for target, want := range map[simd.Target]string{
		simd.AVX2:    "__AVX256__ -march=x86-64 avx,avx2,fma,f16c __SSE__",
		simd.NEONDot: "__NEON__ -march=armv8.2-a+dotprod arch=armv8.2-a+dotprod __ARM_FEATURE_ATOMICS",
	} {
		if got := fmt.Sprint(Macro(target), " ", March(target.Arch(), target), " ", Pragma(target), " ", ExtensionMacro(target, Extensions(target)[0])); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestScalarAloneStandsForAllArchitectures(t *testing.T) {
	if got := fmt.Sprint(ArchsOf([]simd.Target{simd.Scalar}), ArchsOf([]simd.Target{simd.NEON, simd.Scalar})); got != "[amd64 arm64] [arm64]" {
		t.Errorf("got %s", got)
	}
}

func TestResolveRefusesWhatIsNoTarget(t *testing.T) {
	if _, err := Resolve(99); !errors.Is(err, simd.ErrUnknownTarget) {
		t.Errorf("got %v", err)
	}
}
