package link

import (
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A walk follows every path through one function, and so finds what it does with the stack.
type walk struct {
	*stacks
	function *function
	start    int // the depth of the stack pointer at the first instruction

	labels  map[int]bool   // the offsets that a jump leads to
	joined  map[int][]path // by label, one for each depth of the stack pointer
	pending []path

	isa.Extent
	depths  map[int]bool // of the stack pointer
	calls   []call
	returns bool
	lostAt  site // an instruction that the walk cannot follow, or nowhere
}

// A path is the next instruction, and what is known there.
type path struct {
	offset int
	*isa.State
}

// A call is the first instruction of a callee, and the depth of the stack pointer there.
type call struct {
	target site
	depth  int
}

// maxDepthsAtLabel is more than branches give. Only a loop that moves the stack pointer gets there.
const maxDepthsAtLabel = 64

// walk follows the function that c calls, up to the first place where the stack pointer is unknown.
// isAligned is as in [isa.Extent].
func (s *stacks) walk(c call, isAligned bool) *walk {
	w := &walk{
		stacks: s, function: c.target.function(), start: c.depth, Extent: isa.Extent{IsAligned: isAligned},
		labels: map[int]bool{}, joined: map[int][]path{}, depths: map[int]bool{c.depth: true},
	}
	for i := range w.function.instructions {
		if label, ok := w.labelOf(&w.function.instructions[i]); ok {
			w.labels[label] = true
		}
	}
	for _, label := range w.addressedLabels() {
		w.labels[label] = true
	}
	w.pending = []path{{c.target.offset, s.machine.set().Enter(c.depth, &w.Extent)}}
	for len(w.pending) > 0 && w.lostAt.isNowhere() {
		next := w.pending[0]
		w.pending = w.pending[1:]
		w.follow(next.offset, next.Clone())
	}
	return w
}

// labelOf returns the offset that an instruction jumps to, if that is within the function.
func (w *walk) labelOf(in *isa.Instruction) (offset int, ok bool) {
	if !in.Jumps || in.Indirect {
		return 0, false
	}
	target, isKnown := w.branchTarget(w.function, in)
	return target.offset, isKnown && target.section == w.function.section && w.function.holds(target.offset)
}

// addressedLabels returns the offsets that a computed goto can lead to.
func (w *walk) addressedLabels() (offsets []int) {
	for _, code := range w.addressed {
		if code.section == w.function.section && w.function.holds(code.offset) && code.isLabel() {
			offsets = append(offsets, code.offset)
		}
	}
	return offsets
}

func (w *walk) lose(offset int) { w.lostAt = w.function.at(offset) }

// follow goes on from an offset up to the next label, or to the end of the path.
func (w *walk) follow(offset int, s *isa.State) {
	first, isInstruction := w.function.indexAt(offset)
	if !isInstruction {
		w.lose(offset)
		return
	}
	for i := first; i < len(w.function.instructions); i++ {
		in := &w.function.instructions[i]
		if i > first && w.labels[in.Offset] {
			w.join(in.Offset, s)
			return
		}
		if !w.step(in, s) {
			return
		}
	}
	// Compilers put nothing where no path can lead. Assembly may run on into what follows it.
	if w.function.frame == unreported {
		w.lose(offset)
	}
}

// step follows one instruction, and reports whether the path goes on to the next.
func (w *walk) step(in *isa.Instruction, s *isa.State) bool {
	s.Run(in)
	depth, isKnown := s.Depth()
	// Between two slots, Go's runtime would read half of two return addresses.
	if !isKnown || depth < w.start || depth%isa.SlotSize != 0 {
		w.lose(in.Offset)
		return false
	}
	w.depths[depth] = true
	label, staysWithin := w.labelOf(in)
	switch {
	case in.Indirect && in.Calls:
	case in.Indirect:
		w.jumpThroughPointer(in, s)
	case in.Calls:
		return w.call(in, depth+w.machine.set().CallPushes)
	case in.Returns:
		w.leave(in, depth)
		w.returns = true
	case w.isTailCall(w.function, in):
		w.leave(in, depth)
		w.returns = w.call(in, depth) || w.returns
	case staysWithin:
		w.join(label, s)
	}
	return !in.EndsPath
}

// jumpThroughPointer follows a computed goto, or a tail call.
func (w *walk) jumpThroughPointer(in *isa.Instruction, s *isa.State) {
	labels := w.addressedLabels()
	for _, label := range labels {
		w.join(label, s)
	}
	if depth, _ := s.Depth(); labels == nil || depth == w.start {
		w.leave(in, depth)
		w.returns = true
	}
}

// leave checks that the function ends with the stack pointer where it was.
func (w *walk) leave(in *isa.Instruction, depth int) {
	if depth != w.start {
		w.lose(in.Offset)
	}
}

// call notes a call, and reports whether it can return. One that is a problem does not.
func (w *walk) call(in *isa.Instruction, depth int) (returns bool) {
	callee, isKnown := w.branchTarget(w.function, in)
	if !isKnown {
		return false
	}
	w.calls = append(w.calls, call{callee, depth})
	return w.ofCall(callee, w.function.at(in.Offset)).returns
}

// join brings a path to a label. The walk goes on from there unless it has done so, knowing no more.
func (w *walk) join(label int, s *isa.State) {
	depth, _ := s.Depth()
	earlier := w.joined[label]
	i := slices.IndexFunc(earlier, func(p path) bool {
		other, _ := p.Depth()
		return other == depth
	})
	switch {
	case i >= 0:
		if earlier[i].Merge(s) && !slices.Contains(w.pending, earlier[i]) {
			w.pending = append(w.pending, earlier[i])
		}
	case len(earlier) == maxDepthsAtLabel:
		w.lose(label)
	default:
		p := path{label, s.Clone()}
		w.joined[label] = append(earlier, p)
		w.pending = append(w.pending, p)
	}
}
