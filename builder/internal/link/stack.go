package link

// A stackUse is what a call takes, over the whole call graph. A problem leaves it empty.
type stackUse struct {
	bytes   int
	returns bool
}

// stack returns what a call of the code at target takes. from is the offset of that call.
func (l *linker) stack(target, from int) stackUse {
	if use, ok := l.stacks[target]; ok {
		return use
	}
	const advice = "write it in C, or give its label a .type and a .size"
	var use stackUse
	switch f := l.functionAt(target); {
	case f == nil && from == nowhere:
		l.refuseFunction(target, "is no function, so its stack has no known bound, even with SIMDOP_STACK; "+advice)
	case f == nil:
		l.refuseCode(from, "calls code that is no function, so its stack has no known bound, even with SIMDOP_STACK; "+advice)
	case f.visiting:
		l.refuseFunction(target, "is recursive, so its stack has no known bound; write it as a loop")
	default:
		f.visiting = true
		callees := l.stackOfCallees(f)
		use = l.ownStack(f, target)
		use.bytes += callees
		f.visiting = false
	}
	l.stacks[target] = use
	return use
}

func (l *linker) stackOfCallees(f *function) (bytes int) {
	for _, in := range f.instructions {
		if (in.calls || l.isTailCall(f, in)) && l.hasCallee(in) {
			bytes = max(bytes, veneerSlot(l.stack(in.target, in.offset).bytes))
		}
	}
	return bytes
}

// ownStack leaves out the callees of f, which is entered at target.
func (l *linker) ownStack(f *function, target int) stackUse {
	if f.frame == unbounded {
		l.refuseFunction(target, "has a stack with no known bound, as with alloca or a variable-length array; "+
			"give the array a fixed size, or take the space as an array from Go")
		return stackUse{}
	}
	if !f.isDecoded {
		return stackUse{}
	}
	w := l.walk(call{target, 0}, false)
	const returnAddress = 8 // which gcc counts, and clang does not
	// The compiler's figure leaves out inline assembly, and gcc's what is pushed before a realignment.
	bytes := returnAddress + max(f.frame+w.align, w.deepest)
	switch {
	case w.lostAt == nowhere:
		return stackUse{bytes, w.returns}
	case l.Stack == 0:
		l.refuseCode(w.lostAt, "moves the stack pointer in a way that simdop cannot follow; "+
			"put SIMDOP_STACK(bytes) after SIMDOP_EXPORT, with the most that a call takes")
		return stackUse{}
	}
	l.usesMark = true
	return stackUse{bytes + roundUp(l.Stack, slotSize), true}
}

// checkStack refuses a call that takes too much. What a mark adds has a limit of its own.
func (l *linker) checkStack(entry, bytes int) {
	limit := MaxStack
	if l.usesMark {
		limit += l.Stack
	}
	const advice = "and the limit is %d; take the space as an array from Go"
	switch {
	case l.Stack > MaxStack:
		l.refuseFunction(entry, "has SIMDOP_STACK(%d), "+advice, l.Stack, MaxStack)
	case bytes > limit:
		l.refuseFunction(entry, "needs %d bytes of stack, "+advice, bytes, MaxStack)
	}
}

// isTailCall reports whether an instruction of f jumps to another function.
// A compiler's jump to the very end of its own is one that is never taken.
func (l *linker) isTailCall(f *function, in instruction) bool {
	_, isRelocated := l.relocationIn(in)
	isNeverTaken := in.target == f.end && !isRelocated && f.frame != unreported
	return in.jumps && (!f.holds(in.target) && !isNeverTaken || !l.hasCallee(in))
}

// hasCallee reports whether the target of a call or a jump is known.
func (l *linker) hasCallee(in instruction) bool {
	isApplied, isRelocated := l.relocationIn(in)
	return !in.indirect && (isApplied || !isRelocated)
}

func (l *linker) relocationIn(in instruction) (isApplied, found bool) {
	for offset := in.offset; offset < in.offset+in.size; offset++ {
		if isApplied, found = l.relocated[offset]; found {
			break
		}
	}
	return isApplied, found
}
