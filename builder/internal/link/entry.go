package link

import (
	"cmp"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/isa"
)

// entryOf returns what Go must know to call a root, and refuses one whose stack is unknown or too large.
func (s *stacks) entryOf(r root) Entry {
	sections := s.reachedFrom(r)
	functions := functionsIn(sections)
	use := s.of(r.site)
	e := Entry{Stack: use.bytes, Limit: s.limitOf(r)}
	e.NeedsContext = use.isOpen || slices.Contains(sections, s.failure())
	e.SetsMode = slices.ContainsFunc(functions, (*function).setsMode)

	most := MaxStack
	isLost := func(f *function) bool { return !s.lostAt[f].isNowhere() }
	if slices.ContainsFunc(functions, isLost) { // what a mark adds has a limit of its own
		most += s.mark
	}
	const advice = "and the limit is %d; take the space as an array from Go"
	switch {
	case r.mark > MaxStack:
		s.refuseFunction(r.site, "has SIMDOP_STACK(%d), "+advice, r.mark, MaxStack)
	case e.Limit > most:
		s.refuseFunction(r.site, "needs %d bytes of stack, "+advice, e.Limit, MaxStack)
	}
	for _, f := range functions {
		if isLost(f) && r.mark == 0 {
			s.refuseCode(s.lostAt[f], "moves the stack pointer in a way that simdop cannot follow; "+
				"put SIMDOP_STACK(bytes) after SIMDOP_EXPORT, with the most that a call takes")
		}
	}
	if s.problems == nil {
		e.Globals = globalsIn(sections)
	}
	if s.problems == nil && !use.isOpen {
		e.Depths, e.StackAlign = s.depths(r.site)
	}
	return e
}

// limitOf returns the most that a call of r may take. A function that calls through a pointer, and whose address
// is taken, only seems to recurse. So even a small mark leaves room for a path that has each function once.
func (s *stacks) limitOf(r root) int {
	deepest := map[site]int{}
	visiting := map[site]bool{}
	recurses := false
	var visit func(target site) int
	visit = func(target site) int {
		use := s.of(target)
		if !use.isOpen {
			return use.bytes
		}
		if bytes, isKnown := deepest[target]; isKnown || visiting[target] {
			recurses = recurses || !isKnown
			return bytes
		}
		visiting[target] = true
		f, bytes := target.function(), 0
		for _, c := range s.directCalls(f) {
			bytes = max(bytes, visit(c.callee))
		}
		if f.usesPointer() {
			for _, callee := range s.pointerCallees {
				bytes = max(bytes, visit(callee))
			}
		}
		deepest[target] = use.bytes + bytes
		return deepest[target]
	}
	bytes := visit(r.site)
	if recurses {
		return max(min(bytes, MaxStack), s.of(r.site).bytes, cmp.Or(r.mark, DefaultStack))
	}
	return bytes
}

// span leaves room beyond the deepest call for the registers that a stub keeps.
func (s *stacks) span() (bytes int) {
	for _, e := range s.entries {
		bytes = max(bytes, e.Limit)
	}
	const stubScratch = 4 * isa.SlotSize
	return roundUp(bytes+stubScratch, 16)
}

func globalsIn(sections []*section) (names []string) {
	for _, s := range sections {
		isCompilers := len(s.symbols) == 0 || strings.HasPrefix(s.name(), "_ZG") // as a guard is
		if s.isWritable() && !isCompilers {
			names = append(names, s.declaration().name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addEntries gives the roots' entries their offsets.
func (l *layout) addEntries() (exports, constructors []Entry) {
	for i, r := range l.roots {
		e := l.entries[i]
		e.Offset = l.offsetOf(r.site)
		// Code that asks the CPU for itself may run where there is no vzeroupper.
		if l.policy != Trusted && slices.ContainsFunc(functionsIn(l.reachedFrom(r)), (*function).leavesWideState) {
			e.Offset = l.addVeneer(vzeroupperVeneer(len(l.bytes), e.Offset))
		}
		if r.isConstructor {
			constructors = append(constructors, e)
		} else {
			exports = append(exports, e)
		}
	}
	return exports, constructors
}

// leavesWideState reports whether f uses the upper parts of vector registers and never clears
// them, which slows all SSE code after it. gcc leaves them so at -O1 and -Os.
func (f *function) leavesWideState() bool {
	uses := slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.Wide })
	clears := slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.Mnemonic == "vzeroupper" })
	return uses && !clears
}
