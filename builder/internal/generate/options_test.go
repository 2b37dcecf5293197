package generate

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/simd"
)

func TestWhereAnOptionGoes(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct{ option, asm, cgo string }{ // the macros, includes, compiler's flags and linker's flags
		{"-DN=1", "[-DN=1] [] [] []", "[-DN=1] [] [] []"},
		{"-O2", "[] [] [-O2] []", "[] [] [-O2] []"},
		{"-include a.h", "[] [a.h] [] []", refused},
		{"-fwrapv", "[] [] [-fwrapv] []", refused},
		{"-lm", refused, "[] [] [] [-lm]"},
		{"-mavx2", refused, refused},
		{"-DN=/*", refused, refused},
	} {
		outcome := func(carry func(*emit.Spec, cc.Option) (bool, error)) string {
			var spec emit.Spec
			if _, err := carry(&spec, cc.ParseOptions(strings.Fields(c.option))[0]); errors.Is(err, cc.ErrFlag) {
				return refused
			}
			return fmt.Sprint(spec.Macros, spec.Includes, spec.CFlags, spec.LDFlags)
		}
		if asm, cgo := outcome(carryToAsm), outcome(carryToCgo); asm != c.asm || cgo != c.cgo {
			t.Errorf("%s gives %s and %s, want %s and %s", c.option, asm, cgo, c.asm, c.cgo)
		}
	}
}

func TestVariantsAreInTheTablesOrderAndHaveScalar(t *testing.T) {
	if got, err := variants([]simd.Target{simd.AVX2, simd.AVX512ICL, simd.AVX2}); fmt.Sprint(got) != "[avx512icl avx2 scalar]" {
		t.Errorf("got %v, %v", got, err)
	}
}
