package link

// A call that may check its stack or fail has a context: a few words that Go's caller fills in.
//
// Such a call also writes below its stack. A call of an open function keeps its frame pointer one span below the stack pointer.
// And on amd64 no register is left for the context's address. So for every CellSize bytes of stack that are ready,
// the caller stores that in a cell, which lies two spans below the start of those bytes.

// The offsets of a context's words. What follows them is the caller's own.
const (
	// ContextReady is the lowest that the stack pointer may go with no more ado.
	ContextReady = 8 * iota
	// ContextDeepen is the code that a stub runs when its function would go lower. On amd64 it is called with that
	// address in rax and the context's in r11, and keeps all other registers. On arm64 it is jumped to, and must fail the call.
	ContextDeepen
	// ContextResume is where a failure jumps to, on amd64 with the context's address in rbx. It keeps no other register.
	ContextResume
	// ContextFailure is the three arguments of simdop_fail_, which a failure stores first.
	ContextFailure

	// ContextSize is that of these words.
	ContextSize = ContextFailure + 3*8
)

const (
	// CellSize is a power of two.
	CellSize = 1024
	// ContextAboveSP is where the context lies on arm64, above the true stack pointer.
	ContextAboveSP = 16
)

// failure returns the section of the function that abort and assert end in. It is nil if the program has none.
func (p *Program) failure() *section {
	if d, ok := p.globals["simdop_fail_"]; ok {
		return d.site().section
	}
	return nil
}

// divertFailure makes simdop_fail_ leave the call.
func (l *layout) divertFailure() {
	if s := l.failure(); l.has(s) {
		l.jumpAway(l.starts[s], s.size(), l.addVeneer(l.machine.failVeneer(l.span)))
	}
}

// stubOf returns the offset of the code that checks the stack for a function, and jumps to it.
func (l *layout) stubOf(callee site) int {
	if _, isThere := l.stubs[callee]; !isThere {
		// It is aligned as the function is. To C++, an odd address is that of no function.
		l.bytes = append(l.bytes, make([]byte, roundUp(len(l.bytes), callee.align())-len(l.bytes))...)
		bytes := roundUp(l.of(callee).bytes, 8)
		l.stubs[callee] = l.addVeneer(l.machine.stub(len(l.bytes), l.offsetOf(callee), bytes, l.span))
	}
	return l.stubs[callee]
}
