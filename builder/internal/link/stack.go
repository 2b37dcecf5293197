package link

import "github.com/simdop/simdop/builder/internal/isa"

// stacks has what each call in a graph takes.
type stacks struct {
	*graph
	mark     int  // what SIMDOP_STACK gives, or 0
	usesMark bool // one of uses includes that

	uses     map[site]stackUse // by what is called
	visiting map[*function]bool
}

// A stackUse is what a call takes, over the whole call graph. A problem leaves it empty.
type stackUse struct {
	bytes   int
	returns bool
}

// checkStack works out the stack of each call, and refuses an entry that takes too much.
// What a mark adds has a limit of its own.
func (g *graph) checkStack(entry site, mark int) *stacks {
	s := &stacks{graph: g, mark: mark, uses: map[site]stackUse{}, visiting: map[*function]bool{}}
	if !g.has(entry.section) {
		return s
	}
	bytes := s.ofCall(entry, site{}).bytes
	limit := MaxStack
	if s.usesMark {
		limit += mark
	}
	const advice = "and the limit is %d; take the space as an array from Go"
	switch {
	case mark > MaxStack:
		g.refuseFunction(entry, "has SIMDOP_STACK(%d), "+advice, mark, MaxStack)
	case bytes > limit:
		g.refuseFunction(entry, "needs %d bytes of stack, "+advice, bytes, MaxStack)
	}
	return s
}

func (s *stacks) of(target site) stackUse { return s.uses[target] }

// ofCall works out what a call of the code at target takes. from is that call.
func (s *stacks) ofCall(target, from site) stackUse {
	if use, ok := s.uses[target]; ok {
		return use
	}
	const advice = "write it in C, or give its label a .type and a .size"
	var use stackUse
	switch f := target.function(); {
	case f == nil && from.isNowhere():
		s.refuseFunction(target, "is no function, so its stack has no known bound, even with SIMDOP_STACK; "+advice)
	case f == nil:
		s.refuseCode(from, "calls code that is no function, so its stack has no known bound, even with SIMDOP_STACK; "+advice)
	case s.visiting[f]:
		s.refuseFunction(target, "is recursive, so its stack has no known bound; write it as a loop")
	default:
		s.visiting[f] = true
		callees := s.ofCallees(f)
		use = s.own(f, target)
		use.bytes += callees
		s.visiting[f] = false
	}
	s.uses[target] = use
	return use
}

func (s *stacks) ofCallees(f *function) (bytes int) {
	for i := range f.instructions {
		in := &f.instructions[i]
		if !in.Calls && !s.isTailCall(f, in) {
			continue
		}
		if callee, ok := s.branchTarget(f, in); ok {
			bytes = max(bytes, veneerSlot(s.ofCall(callee, f.at(in.Offset)).bytes))
		}
	}
	return bytes
}

// own leaves out the callees of f, which is entered at target.
func (s *stacks) own(f *function, target site) stackUse {
	if f.frame == unbounded {
		s.refuseFunction(target, "has a stack with no known bound, as with alloca or a variable-length array; "+
			"give the array a fixed size, or take the space as an array from Go")
		return stackUse{}
	}
	if f.decodedTo < f.end {
		return stackUse{}
	}
	w := s.walk(call{target, 0}, false)
	const returnAddress = 8 // which gcc counts, and clang does not
	// The compiler's figure leaves out inline assembly, and gcc's what is pushed before a realignment.
	bytes := returnAddress + max(f.frame+w.Align, w.Deepest)
	switch {
	case w.lostAt.isNowhere():
		return stackUse{bytes, w.returns}
	case s.mark == 0:
		s.refuseCode(w.lostAt, "moves the stack pointer in a way that simdop cannot follow; "+
			"put SIMDOP_STACK(bytes) after SIMDOP_EXPORT, with the most that a call takes")
		return stackUse{}
	}
	s.usesMark = true
	return stackUse{bytes + roundUp(s.mark, isa.SlotSize), true}
}

// isTailCall reports whether an instruction of f jumps to another function.
// A compiler's jump to the very end of its own is one that is never taken.
func (g *graph) isTailCall(f *function, in *isa.Instruction) bool {
	if !in.Jumps {
		return false
	}
	target, isKnown := g.branchTarget(f, in)
	_, isRelocated := f.section.relocationIn(in)
	isWithin := target.section == f.section && f.holds(target.offset)
	isNeverTaken := in.Target == f.end && !isRelocated && f.frame != unreported
	return !isKnown || !isWithin && !isNeverTaken
}
