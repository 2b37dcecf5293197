package link

import (
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A Policy says which instructions a variant may hold.
type Policy int

// The policies.
const (
	Detected Policy = iota // those whose extensions package simd can ask a CPU for
	Baseline               // those that every CPU of the architecture has
	Trusted                // any, since the code asks the CPU for itself
)

// checkInstructions returns the extensions that the instructions need, and refuses those that an image cannot hold.
func (g *graph) checkInstructions() (extensions []string) {
	for _, f := range g.functions() {
		extensions = append(extensions, g.checkFunction(f)...)
	}
	slices.Sort(extensions)
	return slices.Compact(extensions)
}

func (g *graph) checkFunction(f *function) (extensions []string) {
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
	for i := range f.instructions {
		in := &f.instructions[i]
		at := f.at(in.Offset)
		needs := strings.Join(in.Extensions, ", ")
		isUndetectable := slices.Contains(in.Extensions, isa.Undetectable)
		switch {
		case in.CallsSystem && once("system"):
			g.refuseCode(at, "has %s, which is a system call; do that work in Go, or generate without --asm", in.Mnemonic)
		case in.Calls && !g.machine.canDivert(f.section.content[in.Offset:in.End()]):
			g.refuseCode(at, "has %q in assembly; make that call through a pointer in C", in.Text)
		case in.TakesFramePointer && once("frame pointer"):
			g.refuseCode(at, "has %q, but Go's runtime follows the frame pointer; use another register", in.Text)
		case in.TakesReserved && once("reserved"):
			g.refuseCode(at, "has %q, but x18 is the system's, x%d holds the stack pointer, and x28 is Go's; use another register", in.Text, isa.StackRegister)
		case isUndetectable && in.Mnemonic == "mrs" && once(in.Text):
			g.refuseCode(at, "has %q, which not every system allows; turn the library's own dispatch off, and leave that to the package", in.Text)
		case g.policy == Trusted && (!isUndetectable || g.machine.canTrustUndetectable()):
		case isUndetectable && once(in.Mnemonic):
			g.refuseCode(at, "has %s, whose extension simdop cannot detect at run time; do without it, or generate without --asm", in.Mnemonic)
		case needs == "" || !once(needs) || isUndetectable:
		case g.policy == Baseline:
			g.refuseCode(at, "has %s, which needs %s, but scalar must run on every CPU; "+
				"leave it out under #ifdef __SCALAR__, or give --self-dispatch if the library asks the CPU for itself", in.Mnemonic, needs)
		default:
			extensions = append(extensions, in.Extensions...)
		}
	}
	return extensions
}
