package asm

import (
	"fmt"

	"github.com/simdop/simdop/builder/internal/link"
)

// A call that may recurse, call through a pointer or fail has a context in its trampoline's frame. Package link
// says what the image finds there. A failure comes back as if the function had returned, with what went wrong in the context.

// The words of a context that only this package's code uses.
const (
	contextFramePointer = link.ContextSize + slotSize*iota // Go's
	// The rest are for amd64.
	contextLimit // the lowest that the stack pointer may go
	contextFrame // the distance from the stack pointer to its slot
	contextCells // and to its cell
	contextSaved // two general registers and a vector

	contextSizeARM64 = contextLimit + slotSize
	contextSizeAMD64 = contextSaved + 4*slotSize
)

// failureFields are those of simdopFailure, in the order of the context's words.
var failureFields = []string{"what", "file", "line"}

// contextLine is where too deep a recursion is noted, as -1.
const contextLine = link.ContextFailure + 2*slotSize

// takeFailure copies it to the results, which end at size. context spells the place of one of its words.
func (c *convention) takeFailure(w *assembler, context func(offset int) string, size int) {
	start := size - slotSize*len(failureFields)
	for i, field := range failureFields {
		w.line("%s %s, %s", c.stores[8], context(link.ContextFailure+slotSize*i), c.scratch)
		w.line("%s %s, failure_%s+%d(FP)", c.stores[8], c.scratch, field, start+slotSize*i)
	}
}

func inContextAMD64(offset int) string { return fmt.Sprintf("%d(BX)", offset) }

// startContextAMD64 needs the trampoline's SP in BX and C's in R10. It leaves the context's address in BX.
func (w *assembler) startContextAMD64(t trampoline) {
	w.line("SUBQ $%d, BX", contextSizeAMD64)
	storeAddress := func(address string, offset int) {
		w.line("LEAQ %s, AX", address)
		w.line("MOVQ AX, %d(BX)", offset)
	}
	storeAddress(fmt.Sprintf("-%d(R10)", t.use.bytes), link.ContextReady)
	storeAddress("simdopDeepen<>(SB)", link.ContextDeepen)
	for i := range failureFields {
		w.line("MOVQ $0, %d(BX)", link.ContextFailure+slotSize*i)
	}
	w.line("MOVQ BP, %d(BX)", contextFramePointer)
	storeAddress(fmt.Sprintf("-%d(R10)", t.use.limit), contextLimit)
	w.line("MOVQ $%d, %d(BX)", t.frame, contextFrame)
	w.line("MOVQ $%d, %d(BX)", 2*t.span, contextCells)
	w.line("MOVQ R10, AX")
	w.line("ANDQ $-%d, AX", link.CellSize)
	for depth := 0; depth < t.use.bytes+link.CellSize; depth += link.CellSize {
		w.line("MOVQ BX, -%d(AX)", 2*t.span+depth)
	}
}

// contextRoutinesAMD64 are in each file that has a context.
var contextRoutinesAMD64 = fmt.Sprintf(`
// The offsets in a call's context.
#define READY %d
#define RESUME %d
#define LINE %d
#define LIMIT %d
#define FRAME %d
#define CELLS %d
#define SAVED %d
#define CELL_SIZE %d

// simdopCatch calls the function at AX. A failure will come back to the same place.
TEXT simdopCatch<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ SP, R11
	MOVQ (R11), R11
	MOVQ R11, RESUME(BX)
	JMP AX

// simdopDeepen makes the stack ready down to AX, for the context at R11. It changes only AX.
TEXT simdopDeepen<>(SB), NOSPLIT|NOFRAME, $0-0
	CMPQ AX, LIMIT(R11)
	JB overflow
	MOVQ CX, SAVED(R11)
	MOVQ DX, SAVED+8(R11)
	MOVUPS X15, SAVED+16(R11)
	LEAQ ·simdopFrame+1(SB), CX
	MOVQ CX, X15
	PUNPCKLQDQ X15, X15
	MOVQ READY(R11), CX

	// Each round fills the next slots on which Go's runtime can land, and the cell.
round:
	SUBQ $%[9]d, CX
	MOVQ FRAME(R11), DX
%[10]s	MOVQ CX, DX
	ANDQ $-CELL_SIZE, DX
	SUBQ CELLS(R11), DX
	MOVQ R11, (DX)
	CMPQ CX, AX
	JA round

	CMPQ CX, LIMIT(R11)
	CMOVQCS LIMIT(R11), CX
	MOVQ CX, READY(R11)
	MOVQ SAVED(R11), CX
	MOVQ SAVED+8(R11), DX
	MOVUPS SAVED+16(R11), X15
	RET
overflow:
	MOVQ $-1, LINE(R11)
	MOVQ R11, BX
	MOVQ RESUME(BX), AX
	JMP AX
`, link.ContextReady, link.ContextResume, contextLine, contextLimit, contextFrame, contextCells, contextSaved, link.CellSize, deepenRound, deepenStores())

// deepenRound is the bytes that simdopDeepen makes ready at a time. Its last round may pass the limit by so much.
const deepenRound = 256

func deepenStores() (text string) {
	for offset := 0; offset < deepenRound; offset += storeSize {
		text += fmt.Sprintf("\tMOVUPS X15, %d(CX)(DX*1)\n", offset)
	}
	return text
}

func inContextARM64(offset int) string { return fmt.Sprintf("%d(RSP)", link.ContextAboveSP+offset) }

// startContextARM64 needs C's stack pointer, and the labels overflow and resume. All of the stack is ready from the start.
func (w *assembler) startContextARM64(t trampoline) {
	w.line("SUB $%d, %s, R16", t.use.limit, aapcs.stack)
	w.line("MOVD R16, %s", inContextARM64(link.ContextReady))
	w.line("ADR overflow, R16")
	w.line("MOVD R16, %s", inContextARM64(link.ContextDeepen))
	w.line("ADR resume, R16")
	w.line("MOVD R16, %s", inContextARM64(link.ContextResume))
	for i := range failureFields {
		w.line("MOVD ZR, %s", inContextARM64(link.ContextFailure+slotSize*i))
	}
	w.line("MOVD R29, %s", inContextARM64(contextFramePointer))
}
