package link

import (
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A veneer is a few instructions at the end of the image that run in place of one.
type veneer struct {
	code []byte

	load      *AddressLoad // if there is one, it follows code
	afterLoad []byte
}

// divert makes the instruction at an offset jump to a veneer, and that jump back.
func (l *layout) divert(at, size int, v veneer) {
	start := len(l.bytes)
	if v.load != nil {
		l.addVeneer(v.code)
		l.loads[len(l.bytes)] = v.load
		l.bytes = append(l.bytes, make([]byte, l.machine.loadSize())...)
		v.code = v.afterLoad
	}
	back := l.machine.jump(len(l.bytes)+len(v.code), at+size)
	l.addVeneer(append(v.code, back...))
	l.jumpAway(at, size, start)
}

// jumpAway replaces size bytes with a jump, and with amd64's int3 where that is shorter.
func (l *layout) jumpAway(at, size, to int) {
	const int3 = 0xcc
	copy(l.bytes[at:], slices.Repeat([]byte{int3}, size))
	copy(l.bytes[at:], l.machine.jump(at, to))
}

func (l *layout) addVeneer(code []byte) (start int) {
	start = len(l.bytes)
	l.bytes = append(l.bytes, code...)
	l.veneers = append(l.veneers, interval{start, len(l.bytes)})
	return start
}

// After a fault, deferred functions run on top of C's frames, and Go's block profiler and
// tracer follow the chain of frame pointers through them, unchecked. If the stack is then
// moved, the runtime corrects the link into the innermost C frame, and none from C to C.
// So there must be no such link: C keeps the frame pointer for its frames alone, and each
// function that makes a frame is entered with a nil one, which ends the chain.

// veneerSlot returns how far below the stack pointer a veneer keeps its caller's frame
// pointer. That is beyond all that the callee touches. Signals have a stack of their own.
func veneerSlot(calleeStack int) int { return roundUp(calleeStack, 8) + 8 }

// divertCalls gives a veneer to each call from a function that makes a frame, if the callee may make another.
// Any other function that leads to a frame has been entered with a nil frame pointer, and still has that.
func (l *layout) divertCalls() {
	for _, f := range l.functions() {
		makesFrame := f.makesFrame()
		for i := range f.instructions {
			if in := &f.instructions[i]; in.Calls {
				l.divertCall(f, in, makesFrame)
			}
		}
	}
}

func (l *layout) divertCall(f *function, in *isa.Instruction, makesFrame bool) {
	from := f.at(in.Offset)
	at := l.offsetOf(from)
	callee, isKnown := l.branchTarget(f, in)
	use := l.of(callee)
	c := nilFrameCall{slot: l.span}
	if isKnown { // or else the call names a register
		c.callee = l.offsetOf(callee)
	}
	if l.checked[from] {
		c.callee = l.stubOf(callee)
		copy(l.bytes[at:], l.machine.call(at, c.callee)) // it has no relocation if it calls its own section
	}
	if !makesFrame || !in.Indirect && !use.mayMakeFrame {
		return
	}
	if !in.Indirect && !use.isOpen && !l.checked[from] {
		c.slot = veneerSlot(use.bytes)
	}
	c.code = l.bytes[at : at+in.Size]
	l.divert(at, in.Size, veneer{code: l.machine.callVeneer(len(l.bytes), c)})
}
