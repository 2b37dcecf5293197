package link

// stack returns the most bytes that a call of the code at target takes, over the whole call
// graph. from is the offset of that call. Where a problem leaves it unknown, it is 0.
func (l *linker) stack(target, from int) int {
	f := l.functionAt(target)
	switch {
	case f == nil && from == nowhere:
		l.refuseFunction(target, "is no C function, so its stack has no known bound; write it as one, with inline assembly")
		return 0
	case f == nil:
		l.refuseCode(from, "calls code that is no C function, so its stack has no known bound; write that as one, with inline assembly")
		return 0
	case f.stack > 0:
		return f.stack
	case f.visiting:
		l.refuseFunction(target, "is recursive, so its stack has no known bound; write it as a loop")
		return 0
	case f.frame == unbounded:
		l.refuseFunction(target, "has a stack with no known bound, as with alloca or a variable-length array; "+
			"give the array a fixed size, or take the space as an array from Go")
	}
	f.visiting = true
	lowered, realigns, deepest := 0, 0, 0
	for _, in := range f.instructions {
		for _, m := range in.moves {
			if m.to == stackPointer && m.from == stackPointer {
				lowered += max(m.lowers, 0)
			}
		}
		realigns = max(realigns, in.realigns)
		tailCalls := in.jumps && !f.holds(in.target)
		if (in.calls || tailCalls) && !l.isUnresolved(in) {
			deepest = max(deepest, veneerSlot(l.stack(in.target, in.offset)))
		}
	}
	const returnAddress = 8 // which gcc counts, and clang does not
	// The compiler's figure leaves out inline assembly, and gcc's what is pushed before a realignment.
	f.stack = returnAddress + max(f.frame, lowered) + realigns + deepest
	return f.stack
}

func (l *linker) isUnresolved(in instruction) bool {
	for offset := in.offset; offset < in.offset+in.size; offset++ {
		if l.unresolved[offset] {
			return true
		}
	}
	return false
}
