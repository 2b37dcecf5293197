package gen

import (
	"fmt"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/link"
)

// A trampoline takes its arguments from Go's stack, puts them where C's convention
// on Linux has them, and lends C stack from its own frame. Go's prologue grows the
// goroutine's stack for that frame as for any other. It calls only the image, so it
// is the same on every operating system. The image gets a nil frame pointer, as package
// link asks, and Go's waits in a register that C preserves.

// AsmParams declares the trampoline's parameters after the first, as a0, a1 and so on.
func (f function) AsmParams() (params string) {
	for i, p := range f.Params {
		pointer := ""
		if p.Bound != nil {
			pointer = "*"
		}
		params += fmt.Sprintf(", a%d %s%s", i, pointer, p.Type.Go)
	}
	return params
}

// AsmArgs passes them.
func (f function) AsmArgs() (args string) {
	for _, p := range f.Params {
		if p.Bound != nil {
			args += ", " + firstElement(p)
		} else {
			args += ", " + p.Name
		}
	}
	return args
}

// A word is an argument or the result, as both conventions see it.
type word struct {
	cdecl.Type
	place    string // in Go's frame
	register int    // among those of its kind, or negative if it goes on the stack
}

// words returns f's arguments and its result, and the bytes that they take in Go's frame.
func (f function) words(integerRegisters int) (args []word, result word, size int) {
	const floatRegisters = 8
	size = 8 // the entry
	place := func(name string, n cdecl.Type) word {
		offset := roundUp(size, n.Size)
		size = offset + n.Size
		return word{Type: n, place: fmt.Sprintf("%s+%d(FP)", name, offset)}
	}
	var integers, floats int // registers taken so far
	for i, p := range f.Params {
		n := cdecl.Type{Size: 8}
		if p.Bound == nil {
			n = p.Type
		}
		w := place(fmt.Sprint("a", i), n)
		taken, limit := &integers, integerRegisters
		if n.IsFloat() {
			taken, limit = &floats, floatRegisters
		}
		w.register = -1
		if *taken < limit {
			w.register = *taken
			*taken++
		}
		args = append(args, w)
	}
	if n := f.Result; n.Size > 0 {
		size = roundUp(size, 8)
		result = place("ret", n)
	}
	return args, result, size
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// stackArgs returns the bytes, a multiple of 16, that f's arguments take on C's stack.
func (f function) stackArgs(integerRegisters int) (bytes int) {
	args, _, _ := f.words(integerRegisters)
	for _, a := range args {
		if a.register < 0 {
			bytes += 8
		}
	}
	return roundUp(bytes, 16)
}

// A convention has the names that differ between the architectures.
type convention struct {
	integers       []string // the registers for arguments
	float          string   // the format of a float register's name
	result         string
	scratch, stack string // stack points at C's

	signed, unsigned, floats, stores map[int]string // instructions, by size
}

// pass puts the arguments in their places, and returns the instruction that takes the result back.
func (c *convention) pass(w *assembler, args []word, result word) (takeResult string) {
	offset := 0
	for _, a := range args {
		load := c.unsigned[a.Size]
		if a.IsSigned() {
			load = c.signed[a.Size]
		}
		switch {
		case a.register < 0:
			w.line("%s %s, %s", load, a.place, c.scratch)
			w.line("%s %s, %d(%s)", c.stores[8], c.scratch, offset, c.stack)
			offset += 8
		case a.IsFloat():
			w.line("%s %s, "+c.float, c.floats[a.Size], a.place, a.register)
		default:
			w.line("%s %s, %s", load, a.place, c.integers[a.register])
		}
	}
	switch {
	case result.IsFloat():
		return fmt.Sprintf("\t%s "+c.float+", %s\n", c.floats[result.Size], 0, result.place)
	case result.Size > 0:
		return fmt.Sprintf("\t%s %s, %s\n", c.stores[result.Size], c.result, result.place)
	}
	return ""
}

var systemV = convention{
	integers: []string{"DI", "SI", "DX", "CX", "R8", "R9"}, float: "X%d", result: "AX", scratch: "AX", stack: "R10",
	signed:   map[int]string{1: "MOVBLSX", 2: "MOVWLSX", 4: "MOVL", 8: "MOVQ"},
	unsigned: map[int]string{1: "MOVBLZX", 2: "MOVWLZX", 4: "MOVL", 8: "MOVQ"},
	floats:   map[int]string{4: "MOVSS", 8: "MOVSD"},
	stores:   map[int]string{1: "MOVB", 2: "MOVW", 4: "MOVL", 8: "MOVQ"},
}

var amd64 = architecture{
	preamble: `
// Go's runtime finds a function's return address at a fixed distance above SP, but C
// moves SP. So a trampoline reserves twice what C needs, gives C the lower half, and
// fills the upper half with return addresses into this function, which has no frame.
// However far C has moved SP, the runtime lands on one of them and steps up from
// there to the true one. Profiles and panics leave these steps out. It never runs.
TEXT ·simdopFrame(SB), NOSPLIT|NOFRAME|WRAPPER, $0-0
	INT $3
	RET
`,
	flags:      "NOFRAME",
	directives: []directive{{"QUAD", 8}, {"LONG", 4}, {"WORD", 2}, {"BYTE", 1}},
	frame: func(f function, stack int) int {
		const toAlign = 8
		frame := roundUp(stack+f.stackArgs(len(systemV.integers))+toAlign, 16)
		if frame > fillBlock {
			return roundUp(frame, fillBlock)
		}
		return frame
	},
	trampoline: func(w *assembler, f function, frame int) {
		args, result, size := f.words(len(systemV.integers))
		fmt.Fprintf(w, "TEXT ·simdopEnter%s(SB), NOFRAME, $%d-%d\n", f.GoName, 2*frame, size)
		w.line("NO_LOCAL_POINTERS")
		w.line("ADJSP $-%d", frame)
		fillFrame(w, frame)
		w.line("LEAQ -%d(BX), R10", f.stackArgs(len(systemV.integers)))
		w.line("ANDQ $-16, R10")
		takeResult := systemV.pass(w, args, result)
		w.line("MOVQ entry+0(FP), AX")
		w.line("MOVQ BP, R12")
		w.line("XORL BP, BP")
		w.line("BYTE $0x4c; BYTE $0x89; BYTE $0xd4 // MOVQ R10, SP, which would end tracebacks if the assembler saw it")
		w.line("CALL AX")
		w.line("BYTE $0x48; BYTE $0x89; BYTE $0xdc // MOVQ BX, SP")
		w.line("MOVQ R12, BP")
		w.WriteString(takeResult)
		w.line("ADJSP $%d", frame)
		w.line("RET")
	},
}

// fillBlock is how many bytes one turn of fillFrame's loop fills.
const fillBlock = 128

// fillFrame leaves SP in BX, which C preserves.
func fillFrame(w *assembler, frame int) {
	w.line("LEAQ ·simdopFrame+1(SB), AX")
	w.line("MOVQ AX, X0")
	w.line("PUNPCKLQDQ X0, X0")
	w.line("MOVQ SP, BX")
	if frame > fillBlock {
		w.line("LEAQ %d(BX), CX", frame)
		w.WriteString("fill:\n")
	}
	for offset := 0; offset < min(frame, fillBlock); offset += 16 {
		w.line("MOVUPS X0, %d(BX)", offset)
	}
	if frame > fillBlock {
		w.line("ADDQ $%d, BX", fillBlock)
		w.line("CMPQ BX, CX")
		w.line("JB fill")
		w.line("MOVQ SP, BX")
	}
}

var aapcs = convention{
	integers: []string{"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7"}, float: "F%d", result: "R0", scratch: "R16", stack: fmt.Sprint("R", link.StackRegister),
	signed:   map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"},
	unsigned: map[int]string{1: "MOVBU", 2: "MOVHU", 4: "MOVWU", 8: "MOVD"},
	floats:   map[int]string{4: "FMOVS", 8: "FMOVD"},
	stores:   map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"},
}

var arm64 = architecture{
	preamble: fmt.Sprintf(`
// Go's runtime finds a function's return address at RSP, so RSP stays where it is. The
// compiled code has x%d in its place, which points into the trampoline's frame.
`, link.StackRegister),
	flags:      "0",
	directives: []directive{{"WORD", 4}},
	frame: func(f function, stack int) int {
		const returnAddress = 16 // Go's, at the bottom
		return returnAddress + roundUp(stack, 16) + f.stackArgs(len(aapcs.integers))
	},
	trampoline: func(w *assembler, f function, frame int) {
		args, result, size := f.words(len(aapcs.integers))
		fmt.Fprintf(w, "TEXT ·simdopEnter%s(SB), 0, $%d-%d\n", f.GoName, frame, size)
		w.line("NO_LOCAL_POINTERS")
		w.line("ADD $%d, RSP, %s", frame-f.stackArgs(len(aapcs.integers)), aapcs.stack)
		takeResult := aapcs.pass(w, args, result)
		w.line("MOVD entry+0(FP), R16")
		w.line("MOVD R29, R19")
		w.line("MOVD ZR, R29")
		w.line("CALL (R16)")
		w.line("MOVD R19, R29")
		w.WriteString(takeResult)
		w.line("RET")
	},
}
