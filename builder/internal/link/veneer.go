package link

import "slices"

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

// addVeneers sends each call through a veneer, and returns the image's entry.
func (l *linker) addVeneers(entry int) int {
	leavesWideState := false
	for _, f := range slices.Clone(l.functions) {
		for _, in := range f.instructions {
			if in.calls {
				l.divert(in)
			}
		}
		l.decode(f)
		leavesWideState = leavesWideState || f.leavesWideState()
	}
	if leavesWideState {
		return l.addVeneer(vzeroupperVeneer(len(l.bytes), entry))
	}
	return entry
}

// divert replaces a call with a jump to a veneer, which makes the call and jumps back.
func (l *linker) divert(call instruction) {
	start := len(l.bytes)
	slot := veneerSlot(l.stack(call.target, call.offset).bytes)
	code := l.machine.callVeneer(start, call.target, slot)
	code = append(code, l.machine.jump(start+len(code), call.offset+call.size)...)
	l.addVeneer(code)
	copy(l.bytes[call.offset:], l.machine.jump(call.offset, start))
}

func (l *linker) addVeneer(code []byte) (start int) {
	f := &function{start: len(l.bytes), end: len(l.bytes) + len(code)}
	l.bytes = append(l.bytes, code...)
	l.functions = append(l.functions, f)
	l.decode(f)
	return f.start
}

// leavesWideState reports whether f uses the upper parts of vector registers and never clears
// them, which slows all SSE code after it. gcc leaves them so at -O1 and -Os.
func (f *function) leavesWideState() bool {
	uses := slices.ContainsFunc(f.instructions, func(in instruction) bool { return in.wide })
	clears := slices.ContainsFunc(f.instructions, func(in instruction) bool { return in.mnemonic == "vzeroupper" })
	return uses && !clears
}
