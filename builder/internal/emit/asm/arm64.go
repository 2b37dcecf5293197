package asm

import (
	"fmt"

	"github.com/simdop/simdop/builder/internal/isa"
)

var aapcs = convention{
	integers: []string{"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7"}, float: "F%d", scratch: "R16", stack: fmt.Sprint("R", isa.StackRegister),
	integerResults: []string{"R0", "R1"}, resultAddress: "R8", split: splitAAPCS,
	address:  "MOVD $%s, %s",
	signed:   map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"},
	unsigned: map[int]string{1: "MOVBU", 2: "MOVHU", 4: "MOVWU", 8: "MOVD"},
	floats:   map[int]string{4: "FMOVS", 8: "FMOVD"},
	stores:   map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"},
}

var arm64 = architecture{
	convention: &aapcs,
	preamble: fmt.Sprintf(`
// Go's runtime finds a function's return address at RSP, so RSP stays where it is. The
// compiled code has x%d in its place, which points into the trampoline's frame.
`, isa.StackRegister),
	mode:       arm64Mode,
	flags:      "0",
	directives: []directive{{"WORD", 4}},
	frame: func(f function, span int) int {
		const returnAddress = 16 // Go's, at the bottom
		frame := returnAddress + roundUp(f.use.limit, 16) + aapcs.stackArgs(f)
		if f.use.hasContext {
			frame += contextSizeARM64 + span
		}
		return frame
	},
	trampoline: (*assembler).trampolineARM64,
	load: func(variable string, register int) string {
		return fmt.Sprintf("MOVD $%s(SB), R%d; MOVD (R%[2]d), R%[2]d", variable, register)
	},
}

func (w *assembler) trampolineARM64(t trampoline) {
	args, result, size := aapcs.words(t.function)
	fmt.Fprintf(w, "TEXT ·%s(SB), 0, $%d-%d\n", t.symbol, t.frame, size)
	w.line("NO_LOCAL_POINTERS")
	w.detach(t)
	w.line("ADD $%d, RSP, %s", t.frame-aapcs.stackArgs(t.function), aapcs.stack)
	if t.use.hasContext {
		w.startContextARM64(t)
	}
	aapcs.pass(w, args, result)
	w.line("MOVD entry+0(FP), R16")
	w.line("MOVD R29, R19")
	w.line("MOVD ZR, R29")
	w.line("CALL (R16)")
	if t.use.hasContext {
		w.WriteString("resume:\n")
		w.line("MOVD %s, R19", inContextARM64(contextFramePointer))
	}
	w.line("MOVD R19, R29")
	aapcs.takeResult(w, result)
	if t.use.hasContext {
		aapcs.takeFailure(w, inContextARM64, size)
	}
	w.attach(t)
	w.line("RET")
	if t.use.hasContext {
		w.WriteString("overflow:\n")
		w.line("MOVD $-1, R16")
		w.line("MOVD R16, %s", inContextARM64(contextLine))
		w.line("JMP resume")
	}
}
