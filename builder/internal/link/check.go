package link

import (
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/isa"
)

// checkInstructions returns what the instructions need and do, and refuses those that an image cannot hold.
func (g *graph) checkInstructions(isBaseline bool) (extensions []string, setsMode bool) {
	for _, f := range g.functions() {
		extensions = append(extensions, g.checkFunction(f, isBaseline)...)
		setsMode = setsMode || slices.ContainsFunc(f.instructions, func(in isa.Instruction) bool { return in.SetsMode })
	}
	slices.Sort(extensions)
	return slices.Compact(extensions), setsMode
}

func (g *graph) checkFunction(f *function, isBaseline bool) (extensions []string) {
	if f.decodedTo < f.end {
		g.refuseCode(f.at(f.decodedTo), "has an instruction whose extension simdop cannot tell, starting % x; do without it, or generate without --asm",
			f.section.content[f.decodedTo:min(f.decodedTo+8, f.end)])
	}
	seen := map[string]bool{}
	// once keeps a loop of like instructions from giving a problem for each.
	once := func(kind string) bool {
		first := !seen[kind]
		seen[kind] = true
		return first
	}
	for _, in := range f.instructions {
		at := f.at(in.Offset)
		needs := strings.Join(in.Extensions, ", ")
		isUndetectable := slices.Contains(in.Extensions, isa.Undetectable)
		switch {
		case in.Indirect:
			g.refuseCode(at, "calls or jumps through a pointer, so its stack has no known bound; call functions by name, with a switch")
		case in.TakesFramePointer && once("frame pointer"):
			g.refuseCode(at, "has %q, but Go's runtime follows the frame pointer; use another register", in.Text)
		case in.TakesReserved && once("reserved"):
			g.refuseCode(at, "has %q, but x18 is the system's, x%d holds the stack pointer, and x28 is Go's; use another register", in.Text, isa.StackRegister)
		case isUndetectable && once(in.Mnemonic):
			g.refuseCode(at, "has %s, whose extension simdop cannot detect at run time; do without it, or generate without --asm", in.Mnemonic)
		case needs == "" || !once(needs) || isUndetectable:
		case isBaseline:
			g.refuseCode(at, "has %s, which needs %s, but scalar must run on every CPU; leave it out under #ifdef __SCALAR__", in.Mnemonic, needs)
		default:
			extensions = append(extensions, in.Extensions...)
		}
	}
	return extensions
}
