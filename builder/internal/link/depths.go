package link

import (
	"maps"
	"math"
	"slices"
)

// A depth is how many bytes a pointer lies below the stack pointer of the image's caller.
// If the caller aligns that as far as any function realigns its frame, no depth depends
// on where the stack lies, and following every path through the code finds them all.

// A pointer is a register that has a depth.
type pointer int

const (
	stackPointer pointer = iota
	framePointer
	// realignPointer is where gcc keeps the stack pointer across a frame that it realigns
	// before it sets the frame pointer. Within the frame, the register has other uses.
	realignPointer
	// anyValue stands for all else, and its depth is never known.
	anyValue
)

// A move sets one pointer to so many bytes below another.
type move struct {
	to, from pointer
	lowers   int
}

const unknownDepth = math.MinInt

// A position is the next instruction on a path, with the depth of each pointer there.
type position struct {
	offset int
	depths [anyValue + 1]int
}

// entering returns the position at the start of a function.
func entering(offset, depth int) position {
	return position{offset, [...]int{depth, unknownDepth, unknownDepth, unknownDepth}}
}

// after returns the position that follows in, if it does not jump.
func (p position) after(in instruction) position {
	p.offset += in.size
	for _, m := range in.moves {
		inFrame := p.depths[framePointer] != unknownDepth
		switch {
		case inFrame && m.to == realignPointer:
		case inFrame && m.from == realignPointer, p.depths[m.from] == unknownDepth:
			p.depths[m.to] = unknownDepth
		default:
			p.depths[m.to] = p.depths[m.from] + m.lowers
		}
	}
	if in.realigns > 0 && p.depths[stackPointer] != unknownDepth {
		p.depths[stackPointer] = roundUp(p.depths[stackPointer], in.realigns)
	}
	return p
}

// A walker follows the paths through an image for amd64.
type walker struct {
	*linker
	instructions map[int]instruction // by offset
	maxDepth     int
	stepsLeft    int

	called map[position]bool
	found  map[int]bool // the depths of the stack pointer
	align  int
}

// maxSteps bounds the work, which grows with the number of depths at which a function is called.
const maxSteps = 1 << 20

// depths returns each depth that the stack pointer can have in a call of entry, in order, and the
// alignment for which that holds. It returns none if it cannot tell. Veneers add no depth.
func (l *linker) depths(entry, stack int) (depths []int, align int) {
	w := &walker{
		linker: l, instructions: map[int]instruction{}, maxDepth: stack, stepsLeft: maxSteps,
		called: map[position]bool{}, found: map[int]bool{0: true}, align: 16,
	}
	for _, f := range l.functions {
		for _, in := range f.instructions {
			w.instructions[in.offset] = in
		}
	}
	if !w.call(entry, 0) {
		return nil, 0
	}
	return slices.Sorted(maps.Keys(w.found)), w.align
}

// call follows a call that is made at a depth. It reports whether it knew the stack pointer
// at every instruction, and found it back at the return address at every return.
func (w *walker) call(target, depth int) bool {
	const slot = 8 // of a return address
	start := entering(target, depth+slot)
	if w.called[start] {
		return true
	}
	w.called[start] = true
	seen := map[position]bool{}
	for pending := []position{start}; len(pending) > 0; {
		p := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[p] {
			continue
		}
		seen[p] = true
		w.stepsLeft--
		in, isInstruction := w.instructions[p.offset]
		here := p.depths[stackPointer]
		if !isInstruction || w.stepsLeft < 0 || here < 0 || here > w.maxDepth || here%slot != 0 {
			return false
		}
		w.found[here] = true
		w.align = max(w.align, in.realigns)
		if in.returns && here != depth+slot || in.calls && !w.call(in.target, here) {
			return false
		}
		pending = append(pending, w.successors(p, in)...)
	}
	return true
}

// successors returns where in leads, short of a callee. A tail call is a jump like any other.
func (w *walker) successors(p position, in instruction) (next []position) {
	p = p.after(in)
	// Compilers put nothing after a call that never returns, or where no path can lead.
	if !in.endsPath && w.functionAt(in.offset).holds(p.offset) {
		next = append(next, p)
	}
	if in.jumps {
		p.offset = in.target
		next = append(next, p)
	}
	return next
}
