package link

import (
	"slices"
	"strings"
)

// A function is a range of the image that holds instructions.
type function struct {
	start, end   int
	frame        int // as the compiler reports it, or unbounded, or unreported
	repBSFs      int // how many its assembly has
	instructions []instruction
	isDecoded    bool // to its end

	visiting bool
}

func (f *function) holds(offset int) bool { return f.start <= offset && offset < f.end }

// indexAt finds the instruction that starts at an offset.
func (f *function) indexAt(offset int) (index int, found bool) {
	return slices.BinarySearchFunc(f.instructions, offset, func(in instruction, offset int) int { return in.offset - offset })
}

// functionAt returns nil for the offset of a constant or of padding.
func (l *linker) functionAt(offset int) *function {
	for _, f := range l.functions {
		if f.holds(offset) {
			return f
		}
	}
	return nil
}

// decode reads f's instructions, up to one that the decoder does not know.
func (l *linker) decode(f *function) {
	f.instructions = nil
	for at := f.start; at < f.end; {
		in, ok := l.machine.decode(l.bytes[at:f.end], at)
		if !ok {
			l.refuseCode(at, "has an instruction whose extension simdop cannot tell, starting % x; do without it, or generate without --asm", l.bytes[at:min(at+8, f.end)])
			return
		}
		in.offset = at
		f.instructions = append(f.instructions, in)
		at += in.size
	}
	f.isDecoded = true
}

// inspect notes what f's instructions need and do, and refuses those that an image cannot hold.
func (l *linker) inspect(f *function) {
	l.decode(f)
	f.excuseRepBSF()
	seen := map[string]bool{}
	// once keeps a loop of like instructions from giving a problem for each.
	once := func(kind string) bool {
		first := !seen[kind]
		seen[kind] = true
		return first
	}
	for _, in := range f.instructions {
		l.setsMode = l.setsMode || in.setsMode
		needs := strings.Join(in.extensions, ", ")
		switch {
		case in.indirect:
			l.refuseCode(in.offset, "calls or jumps through a pointer, so its stack has no known bound; call functions by name, with a switch")
		case in.takesFramePointer && once("frame pointer"):
			l.refuseCode(in.offset, "has %q, but Go's runtime follows the frame pointer; use another register", in.text)
		case in.takesReserved && once("reserved"):
			l.refuseCode(in.offset, "has %q, but x18 is the system's, x%d holds the stack pointer, and x28 is Go's; use another register", in.text, StackRegister)
		case slices.Contains(in.extensions, undetectable) && once(in.mnemonic):
			l.refuseCode(in.offset, "has %s, whose extension simdop cannot detect at run time; do without it, or generate without --asm", in.mnemonic)
		case needs == "" || !once(needs) || slices.Contains(in.extensions, undetectable):
		case l.Baseline:
			l.refuseCode(in.offset, "has %s, which needs %s, but scalar must run on every CPU; leave it out under #ifdef __SCALAR__", in.mnemonic, needs)
		default:
			l.extensions = append(l.extensions, in.extensions...)
		}
	}
}
