package asm

import (
	"fmt"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/isa"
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
			args += ", " + emit.FirstElement(p)
		} else {
			args += ", " + p.Name
		}
	}
	return args
}

// A word is an argument or the result, as both conventions see it.
type word struct {
	bind.Type
	place    string // in Go's frame
	register int    // among those of its kind, or negative if it goes on the stack
}

// words returns f's arguments and its result, and the bytes that they take in Go's frame.
func (c *convention) words(f function) (args []word, result word, size int) {
	const floatRegisters = 8
	size = 8 // the entry
	place := func(name string, n bind.Type, align int) word {
		offset := roundUp(size, align)
		size = offset + n.Size
		return word{Type: n, place: fmt.Sprintf("%s+%d(FP)", name, offset)}
	}
	var integers, floats int // registers taken so far
	if c.returnsInMemory(f.Result) && c.resultAddress == c.integers[0] {
		integers++
	}
	for i, p := range f.Params {
		n := bind.Type{Size: 8}
		if p.Bound == nil {
			n = p.Type
		}
		w := place(fmt.Sprint("a", i), n, n.Size)
		taken, limit := &integers, len(c.integers)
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
	if f.Result.Size > 0 {
		result = place("ret", f.Result, 8)
	}
	return args, result, size
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// stackArgs returns the bytes, a multiple of 16, that f's arguments take on C's stack.
func (c *convention) stackArgs(f function) (bytes int) {
	args, _, _ := c.words(f)
	for _, a := range args {
		if a.register < 0 {
			bytes += 8
		}
	}
	return roundUp(bytes, 16)
}

// A convention has what differs between the architectures' calls of C.
type convention struct {
	integers       []string // the registers for arguments
	float          string   // the format of a float register's name
	scratch, stack string   // stack points at C's

	integerResults []string // the registers for a result
	resultAddress  string   // the register that points to a result in memory
	// split returns the parts of a struct that registers return, or none if it is returned in memory.
	split func(bind.Type) []resultPart

	signed, unsigned, floats, stores map[int]string // instructions, by size
	address                          string         // the format of the instruction that puts a place's address into a register
}

// pass puts the arguments in their places.
func (c *convention) pass(w *assembler, args []word, result word) {
	if c.returnsInMemory(result.Type) {
		w.line(c.address, result.place, c.resultAddress)
	}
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
}

var systemV = convention{
	integers: []string{"DI", "SI", "DX", "CX", "R8", "R9"}, float: "X%d", scratch: "AX", stack: "R10",
	integerResults: []string{"AX", "DX"}, resultAddress: "DI", split: splitSystemV,
	address:  "LEAQ %s, %s",
	signed:   map[int]string{1: "MOVBLSX", 2: "MOVWLSX", 4: "MOVL", 8: "MOVQ"},
	unsigned: map[int]string{1: "MOVBLZX", 2: "MOVWLZX", 4: "MOVL", 8: "MOVQ"},
	floats:   map[int]string{4: "MOVSS", 8: "MOVSD"},
	stores:   map[int]string{1: "MOVB", 2: "MOVW", 4: "MOVL", 8: "MOVQ"},
}

var amd64 = architecture{
	preamble:   amd64Preamble,
	mode:       amd64Mode,
	flags:      "NOFRAME",
	directives: []directive{{"QUAD", 8}, {"LONG", 4}, {"WORD", 2}, {"BYTE", 1}},
	frame: func(f function, use stackUse) int {
		padding := use.align - slotSize // Go aligns its stack only to a slot
		return roundUp(use.bytes+systemV.stackArgs(f)+padding, storeSize)
	},
	trampoline: func(w *assembler, f function, frame int, use stackUse) {
		args, result, size := systemV.words(f)
		fmt.Fprintf(w, "TEXT ·simdopEnter%s(SB), NOFRAME, $%d-%d\n", f.GoName, 2*frame, size)
		w.line("NO_LOCAL_POINTERS")
		w.line("ADJSP $-%d", frame)
		w.line("MOVQ SP, BX") // which C preserves
		w.line("LEAQ -%d(BX), R10", systemV.stackArgs(f))
		w.line("ANDQ $-%d, R10", use.align)
		w.fillFrame(frame, systemV.stackArgs(f), use)
		systemV.pass(w, args, result)
		w.line("MOVQ entry+0(FP), AX")
		w.line("MOVQ BP, R12")
		w.line("XORL BP, BP")
		w.line("BYTE $0x4c; BYTE $0x89; BYTE $0xd4 // MOVQ R10, SP, which would end tracebacks if the assembler saw it")
		w.line("CALL AX")
		w.line("BYTE $0x48; BYTE $0x89; BYTE $0xdc // MOVQ BX, SP")
		w.line("MOVQ R12, BP")
		if use.setsMode {
			w.line("CLD") // Go may copy the result before it restores the mode
		}
		systemV.takeResult(w, result)
		w.line("ADJSP $%d", frame)
		w.line("RET")
	},
}

var aapcs = convention{
	integers: []string{"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7"}, float: "F%d", scratch: "R16", stack: fmt.Sprint("R", isa.StackRegister),
	integerResults: []string{"R0", "R1"}, resultAddress: "R8", split: splitAAPCS,
	address:  "MOVD $%s, %s",
	signed:   map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"},
	unsigned: map[int]string{1: "MOVBU", 2: "MOVHU", 4: "MOVWU", 8: "MOVD"},
	floats:   map[int]string{4: "FMOVS", 8: "FMOVD"},
	stores:   map[int]string{1: "MOVB", 2: "MOVH", 4: "MOVW", 8: "MOVD"},
}

var arm64 = architecture{
	preamble: fmt.Sprintf(`
// Go's runtime finds a function's return address at RSP, so RSP stays where it is. The
// compiled code has x%d in its place, which points into the trampoline's frame.
`, isa.StackRegister),
	mode:       arm64Mode,
	flags:      "0",
	directives: []directive{{"WORD", 4}},
	frame: func(f function, use stackUse) int {
		const returnAddress = 16 // Go's, at the bottom
		return returnAddress + roundUp(use.bytes, 16) + aapcs.stackArgs(f)
	},
	trampoline: func(w *assembler, f function, frame int, _ stackUse) {
		args, result, size := aapcs.words(f)
		fmt.Fprintf(w, "TEXT ·simdopEnter%s(SB), 0, $%d-%d\n", f.GoName, frame, size)
		w.line("NO_LOCAL_POINTERS")
		w.line("ADD $%d, RSP, %s", frame-aapcs.stackArgs(f), aapcs.stack)
		aapcs.pass(w, args, result)
		w.line("MOVD entry+0(FP), R16")
		w.line("MOVD R29, R19")
		w.line("MOVD ZR, R29")
		w.line("CALL (R16)")
		w.line("MOVD R19, R29")
		aapcs.takeResult(w, result)
		w.line("RET")
	},
}
