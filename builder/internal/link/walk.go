package link

import "slices"

// A depth is how many bytes an address lies below the stack pointer of a caller.

// A walk follows every path through one function, and so finds what it does with the stack.
type walk struct {
	*linker
	function *function
	start    int // the depth of the stack pointer at the first instruction
	// isAligned says that depth 0 is aligned as far as any function realigns its frame, which
	// makes each depth exact. Otherwise a realignment counts as the most that it can take.
	isAligned bool

	labels  map[int]bool   // the offsets that a jump leads to
	joined  map[int][]path // by label, one for each depth of the stack pointer
	pending []path

	depths  map[int]bool // of the stack pointer
	deepest int          // of the stack pointer and of all that is written
	align   int          // the most that the stack pointer is aligned to
	calls   []call
	returns bool
	lostAt  int // the offset of an instruction that the walk cannot follow, or nowhere
}

// A path is the next instruction, and what is known there.
type path struct {
	offset int
	*state
}

// A call is the first instruction of a callee, and the depth of the stack pointer there.
type call struct{ target, depth int }

// maxDepthsAtLabel is more than branches give. Only a loop that moves the stack pointer gets there.
const maxDepthsAtLabel = 64

// walk follows the function that c calls, up to the first place where the stack pointer is unknown.
func (l *linker) walk(c call, isAligned bool) *walk {
	w := &walk{
		linker: l, function: l.functionAt(c.target), start: c.depth, isAligned: isAligned,
		labels: map[int]bool{}, joined: map[int][]path{}, depths: map[int]bool{c.depth: true}, lostAt: nowhere,
	}
	for _, in := range w.function.instructions {
		if in.jumps {
			w.labels[in.target] = true
		}
	}
	first := &state{walk: w, slots: map[int]value{}}
	first.registers[l.machine.stackPointer] = value{stackAddress, -c.depth}
	w.pending = []path{{c.target, first}}
	for len(w.pending) > 0 && w.lostAt == nowhere {
		next := w.pending[0]
		w.pending = w.pending[1:]
		w.follow(next.offset, next.clone())
	}
	return w
}

// follow goes on from an offset up to the next label, or to the end of the path.
func (w *walk) follow(offset int, s *state) {
	first, isInstruction := w.function.indexAt(offset)
	if !isInstruction {
		w.lostAt = offset
		return
	}
	for _, in := range w.function.instructions[first:] {
		if in.offset != offset && w.labels[in.offset] {
			w.join(in.offset, s)
			return
		}
		if !w.step(in, s) {
			return
		}
	}
	// Compilers put nothing where no path can lead. Assembly may run on into what follows it.
	if w.function.frame == unreported {
		w.lostAt = offset
	}
}

// step follows one instruction, and reports whether the path goes on to the next.
func (w *walk) step(in instruction, s *state) bool {
	if in.effect != nil {
		in.effect(s)
	}
	depth := s.depth()
	// Between two slots, Go's runtime would read half of two return addresses.
	if s.registers[w.machine.stackPointer].kind != stackAddress || depth < w.start || depth%slotSize != 0 {
		w.lostAt = in.offset
		return false
	}
	w.depths[depth] = true
	w.deepest = max(w.deepest, depth)
	switch {
	case in.calls:
		s.forget(w.machine.scratch...)
		return w.call(in, depth+w.machine.callPushes)
	case in.returns:
		w.leave(in, depth)
		w.returns = true
	case w.isTailCall(w.function, in):
		w.leave(in, depth)
		w.returns = w.call(in, depth) || w.returns
	case in.jumps && w.function.holds(in.target):
		w.join(in.target, s)
	}
	return !in.endsPath
}

func (s *state) depth() int { return -s.registers[s.machine.stackPointer].n }

// leave checks that the function ends with the stack pointer where it was.
func (w *walk) leave(in instruction, depth int) {
	if depth != w.start {
		w.lostAt = in.offset
	}
}

// call notes a call, and reports whether it can return. One that is a problem does not.
func (w *walk) call(in instruction, depth int) (returns bool) {
	if !w.hasCallee(in) {
		return false
	}
	w.calls = append(w.calls, call{in.target, depth})
	return w.stack(in.target, in.offset).returns
}

// join brings a path to a label. The walk goes on from there unless it has done so, knowing no more.
func (w *walk) join(label int, s *state) {
	earlier := w.joined[label]
	i := slices.IndexFunc(earlier, func(p path) bool { return p.depth() == s.depth() })
	switch {
	case i >= 0:
		if earlier[i].merge(s) && !slices.Contains(w.pending, earlier[i]) {
			w.pending = append(w.pending, earlier[i])
		}
	case len(earlier) == maxDepthsAtLabel:
		w.lostAt = label
	default:
		p := path{label, s.clone()}
		w.joined[label] = append(earlier, p)
		w.pending = append(w.pending, p)
	}
}
