package link

import (
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A function is open if it recurses or calls through a pointer, or calls one that does. Any other is closed: its
// whole depth is known, and it runs with no check. An open function counts its own frame and its small callees.
// A call that closes a cycle, goes through a pointer or needs much goes through a stub, which checks the stack.

// stacks has what each call in a graph takes.
type stacks struct {
	*graph
	mark           int    // the largest of the roots'
	pointerCallees []site // the functions that a call through a pointer can reach, if there is such a call

	uses     map[site]stackUse  // by what is called
	checked  map[site]bool      // the direct calls and tail calls that go through a stub
	lostAt   map[*function]site // where the walk has lost the stack pointer; the mark stands in for it
	visiting map[*function]bool
	entries  []Entry // one for each root, with no offset yet
}

// A stackUse is what a call takes before it checks for more. A problem leaves it empty.
type stackUse struct {
	bytes           int
	returns, isOpen bool
	mayMakeFrame    bool // itself, or in a callee
}

// checkStack works out the stack of each call, and refuses a root that takes too much.
func (g *graph) checkStack() *stacks {
	s := &stacks{graph: g, uses: map[site]stackUse{}, checked: map[site]bool{}, lostAt: map[*function]site{}, visiting: map[*function]bool{}}
	s.mark = g.largestMark()
	for _, r := range g.roots {
		s.ofCall(r.site, site{})
	}
	if slices.ContainsFunc(g.functions(), (*function).usesPointer) {
		s.pointerCallees = slices.DeleteFunc(slices.Clone(g.addressed), site.isLabel)
	}
	for _, callee := range s.pointerCallees {
		s.ofCall(callee, g.neededAt[callee.section])
	}
	for _, r := range g.roots {
		s.entries = append(s.entries, s.entryOf(r))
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
		return stackUse{returns: true, isOpen: true, mayMakeFrame: true}
	default:
		s.visiting[f] = true
		callees := s.ofCallees(f)
		use = s.own(f, target)
		use.bytes += callees.bytes
		use.isOpen = callees.isOpen
		use.mayMakeFrame = callees.mayMakeFrame || f.makesFrame()
		s.visiting[f] = false
	}
	s.uses[target] = use
	return use
}

const (
	// checkPushes is what a call through a stub takes before the check: two return addresses.
	checkPushes = 2 * isa.SlotSize
	// maxUnchecked is the most that an open function sets aside for a callee, whether or not it makes the call.
	maxUnchecked = 1024
)

// ofCallees returns what the calls of f take before any check, and notes those that have one.
func (s *stacks) ofCallees(f *function) stackUse {
	all := stackUse{isOpen: f.usesPointer(), mayMakeFrame: f.usesPointer()}
	calls := s.directCalls(f)
	for _, c := range calls {
		use := s.ofCall(c.callee, c.from)
		all.isOpen = all.isOpen || use.isOpen
		all.mayMakeFrame = all.mayMakeFrame || use.mayMakeFrame
	}
	if all.isOpen {
		all.bytes = checkPushes
	}
	for _, c := range calls {
		bytes := s.of(c.callee).bytes
		switch closesCycle := s.visiting[c.callee.function()]; {
		case closesCycle && !c.canLeadElsewhere:
			s.refuseCode(c.from, "recurses by a jump within one section; give each function a section")
		case closesCycle || all.isOpen && bytes > maxUnchecked && c.canLeadElsewhere:
			s.checked[c.from] = true
		default:
			all.bytes = max(all.bytes, veneerSlot(bytes))
		}
	}
	return all
}

// A directCall is a call or a tail call of a known function.
type directCall struct {
	from, callee     site
	canLeadElsewhere bool // it is no short jump
}

func (g *graph) directCalls(f *function) (calls []directCall) {
	for i := range f.instructions {
		in := &f.instructions[i]
		if in.Indirect || !in.Calls && !g.isTailCall(f, in) {
			continue
		}
		if callee, ok := g.branchTarget(f, in); ok {
			_, isRelocated := f.section.relocationIn(in)
			calls = append(calls, directCall{f.at(in.Offset), callee, in.Calls || isRelocated})
		}
	}
	return calls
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
	if s.refersToBlock(f.section) {
		bytes += s.machine.blockVeneerStack()
	}
	if w.lostAt.isNowhere() {
		return stackUse{bytes: bytes, returns: w.returns}
	}
	s.lostAt[f] = w.lostAt
	return stackUse{bytes: bytes + roundUp(s.mark, isa.SlotSize), returns: true}
}

func (g *graph) refersToBlock(s *section) bool {
	return slices.ContainsFunc(s.relocations, func(r relocation) bool {
		ref, ok := g.references[site{s, r.offset}]
		return ok && ref.target.isInBlock()
	})
}

// isTailCall reports whether an instruction of f jumps straight to another function.
// A compiler's jump to the very end of its own is one that is never taken.
func (g *graph) isTailCall(f *function, in *isa.Instruction) bool {
	if !in.Jumps || in.Indirect {
		return false
	}
	target, isKnown := g.branchTarget(f, in)
	_, isRelocated := f.section.relocationIn(in)
	isWithin := target.section == f.section && f.holds(target.offset)
	isNeverTaken := in.Target == f.end && !isRelocated && f.frame != unreported
	return !isKnown || !isWithin && !isNeverTaken
}
