package link

import (
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A veneer is a few instructions that the linker puts between a caller and its callee.
//
// After a fault, deferred functions run on top of C's frames, and Go's block profiler and
// tracer follow the chain of frame pointers through them, unchecked. If the stack is then
// moved, the runtime corrects the link into the innermost C frame, and none from C to C.
// So there must be no such link: C keeps the frame pointer for its frames alone, and each
// function is entered with a nil one, which ends the chain.

// veneerSlot returns how far below the stack pointer a veneer keeps its caller's frame
// pointer. That is beyond all that the callee touches. Signals have a stack of their own.
func veneerSlot(calleeStack int) int { return roundUp(calleeStack, 8) + 8 }

// divertCalls replaces each call with a jump to a veneer, which makes the call and jumps back.
func (l *layout) divertCalls(stacks *stacks) {
	for _, f := range l.functions() {
		for i := range f.instructions {
			in := &f.instructions[i]
			if !in.Calls {
				continue
			}
			callee, _ := l.branchTarget(f, in)
			code := l.machine.callVeneer(len(l.bytes), l.offsetOf(callee), veneerSlot(stacks.of(callee).bytes))
			l.divert(l.offsetOf(f.at(in.Offset)), in.Size, code)
		}
	}
}

// divert makes the instruction at an offset run some code instead, which is for the end of the image.
func (l *layout) divert(at, size int, code []byte) {
	back := l.machine.jump(len(l.bytes)+len(code), at+size)
	start := l.addVeneer(append(code, back...))
	copy(l.bytes[at:], l.machine.jump(at, start))
}

func (l *layout) addVeneer(code []byte) (start int) {
	start = len(l.bytes)
	l.bytes = append(l.bytes, code...)
	l.veneers = append(l.veneers, span{start, len(l.bytes)})
	return start
}

// addEntry returns the offset at which Go is to call a function.
func (l *layout) addEntry(entry site) int {
	if slices.ContainsFunc(l.functions(), (*function).leavesWideState) {
		return l.addVeneer(vzeroupperVeneer(len(l.bytes), l.offsetOf(entry)))
	}
	return l.offsetOf(entry)
}

// leavesWideState reports whether f uses the upper parts of vector registers and never clears
// them, which slows all SSE code after it. gcc leaves them so at -O1 and -Os.
func (f *function) leavesWideState() bool {
	uses := slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.Wide })
	clears := slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.Mnemonic == "vzeroupper" })
	return uses && !clears
}
