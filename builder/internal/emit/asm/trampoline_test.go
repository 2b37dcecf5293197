package asm

import (
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
)

func trampolineOf(t *testing.T, a architecture, prototype string) string {
	t.Helper()
	declared, err := bind.ScanPreprocessed("SIMDOP_EXPORT " + prototype + " {}").Exports[0].Bind()
	if err != nil {
		t.Fatal(err)
	}
	w := &assembler{architecture: a}
	f := function{Function: emit.Function{Func: declared}, use: stackUse{bytes: 16, limit: 16, align: 16}}
	w.trampoline(w, trampoline{function: f, frame: w.frame(f, 0)})
	return w.String()
}

// A narrow integer is extended by its sign, since clang's code relies on that, and an
// argument past the registers goes onto C's stack.
func TestTrampolinePassesArguments(t *testing.T) {
	const prototype = `int16_t f(int8_t a, uint8_t b, int16_t c, uint16_t d, float x, int32_t e, uint64_t g, double y,
		int16_t h, uint16_t i, int16_t j, const float z[1])`
	for name, lines := range map[string][]string{
		"amd64": {
			"MOVBLSX a0+8(FP), DI", "MOVBLZX a1+9(FP), SI", "MOVWLSX a2+10(FP), DX", "MOVWLZX a3+12(FP), CX",
			"MOVSS a4+16(FP), X0", "MOVL a5+20(FP), R8", "MOVQ a6+24(FP), R9", "MOVSD a7+32(FP), X1",
			"MOVWLSX a8+40(FP), AX", "MOVQ AX, 0(R10)", "MOVWLZX a9+42(FP), AX", "MOVQ AX, 8(R10)",
			"MOVQ a11+48(FP), AX", "MOVQ AX, 24(R10)", "XORL BP, BP", "CALL AX", "MOVQ R12, BP", "MOVW AX, ret+56(FP)",
		},
		"arm64": {
			"MOVB a0+8(FP), R0", "MOVBU a1+9(FP), R1", "MOVH a2+10(FP), R2", "MOVHU a3+12(FP), R3",
			"FMOVS a4+16(FP), F0", "MOVW a5+20(FP), R4", "MOVD a6+24(FP), R5", "FMOVD a7+32(FP), F1",
			"MOVH a8+40(FP), R6", "MOVHU a9+42(FP), R7", "MOVH a10+44(FP), R16", "MOVD R16, 0(R26)",
			"MOVD a11+48(FP), R16", "MOVD R16, 8(R26)", "MOVD ZR, R29", "CALL (R16)", "MOVH R0, ret+56(FP)",
		},
	} {
		text := trampolineOf(t, architectures[name], prototype)
		rest, found := text, false
		for _, line := range lines {
			if _, rest, found = strings.Cut(rest, "\t"+line+"\n"); !found {
				t.Fatalf("%s: %q is missing or out of order in\n%s", name, line, text)
			}
		}
	}
}
