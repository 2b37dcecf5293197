package asm

import (
	"fmt"
	"strings"

	"github.com/simdop/simdop/builder/internal/link"
)

var systemV = convention{
	integers: []string{"DI", "SI", "DX", "CX", "R8", "R9"}, float: "X%d", scratch: "AX", stack: "R10",
	integerResults: []string{"AX", "DX"}, resultAddress: "DI", split: splitSystemV,
	address:  "LEAQ %s, %s",
	signed:   map[int]string{1: "MOVBLSX", 2: "MOVWLSX", 4: "MOVL", 8: "MOVQ"},
	unsigned: map[int]string{1: "MOVBLZX", 2: "MOVWLZX", 4: "MOVL", 8: "MOVQ"},
	floats:   map[int]string{4: "MOVSS", 8: "MOVSD"},
	stores:   map[int]string{1: "MOVB", 2: "MOVW", 4: "MOVL", 8: "MOVQ"},
}

var amd64 = architecture{
	convention:      &systemV,
	preamble:        amd64Preamble,
	mode:            amd64Mode,
	contextRoutines: contextRoutinesAMD64,
	flags:           "NOFRAME",
	directives:      []directive{{"QUAD", 8}, {"LONG", 4}, {"WORD", 2}, {"BYTE", 1}},
	frame: func(f function, _ int) int {
		padding := f.use.align - slotSize // Go aligns its stack only to a slot
		if f.use.hasContext {
			padding += deepenRound
		}
		return roundUp(f.use.limit+aboveStackAMD64(f)+padding, storeSize)
	},
	trampoline: (*assembler).trampolineAMD64,
	load: func(variable string, register int) string {
		return "MOVQ " + variable + "(SB), " + strings.Fields("AX CX DX BX SP BP SI DI R8 R9 R10 R11 R12 R13 R14 R15")[register]
	},
}

// aboveStackAMD64 returns the bytes that lie between the slots and C's stack, short of padding.
func aboveStackAMD64(f function) int {
	if f.use.hasContext {
		return contextSizeAMD64 + systemV.stackArgs(f)
	}
	return systemV.stackArgs(f)
}

func (w *assembler) trampolineAMD64(t trampoline) {
	args, result, size := systemV.words(t.function)
	lent := w.frame(t.function, t.span) // to C, below the slots
	if t.use.hasContext {
		lent += 2*t.span + 2*link.CellSize
	}
	fmt.Fprintf(w, "TEXT ·%s(SB), NOFRAME, $%d-%d\n", t.symbol, lent+t.frame, size)
	w.line("NO_LOCAL_POINTERS")
	w.detach(t)
	w.line("ADJSP $-%d", lent)
	w.line("MOVQ SP, BX") // which C preserves
	w.line("LEAQ -%d(BX), R10", aboveStackAMD64(t.function))
	w.line("ANDQ $-%d, R10", t.use.align)
	w.fillFrame(t.frame, aboveStackAMD64(t.function), t.use)
	if t.use.hasContext {
		w.startContextAMD64(t)
	}
	systemV.pass(w, args, result)
	w.line("MOVQ entry+0(FP), AX")
	w.line("MOVQ BP, R12")
	w.line("XORL BP, BP")
	w.line("BYTE $0x4c; BYTE $0x89; BYTE $0xd4 // MOVQ R10, SP, which would end tracebacks if the assembler saw it")
	if t.use.hasContext {
		w.line("CALL simdopCatch<>(SB)")
		w.line("BYTE $0x48; BYTE $0x8d; BYTE $0x63; BYTE $%d // LEAQ %[1]d(BX), SP", contextSizeAMD64)
		w.line("MOVQ %s, BP", inContextAMD64(contextFramePointer))
	} else {
		w.line("CALL AX")
		w.line("BYTE $0x48; BYTE $0x89; BYTE $0xdc // MOVQ BX, SP")
		w.line("MOVQ R12, BP")
	}
	if t.use.setsMode {
		w.line("CLD") // Go may copy the result before it restores the mode
	}
	systemV.takeResult(w, result)
	if t.use.hasContext {
		systemV.takeFailure(w, inContextAMD64, size)
	}
	w.line("ADJSP $%d", lent)
	w.attach(t)
	w.line("RET")
}
