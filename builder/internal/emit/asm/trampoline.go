package asm

import (
	"fmt"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
)

// A trampoline takes its arguments from Go's stack, puts them where C's convention
// on Linux has them, and lends C stack from its own frame. Go's prologue grows the
// goroutine's stack for that frame as for any other. It calls only the image, so it
// is the same on every operating system. The image gets a nil frame pointer, as package
// link asks, and Go's waits in a register that C preserves.
type trampoline struct {
	function
	symbol      string
	frame, span int // those of its group
	isLong      bool
}

// detach tells Go's runtime that a long call starts, as a system call would: the goroutine's stack stays
// where it is, and nothing waits for it. The runtime goes on reading what lies just below SP, so C must not have that.
func (w *assembler) detach(t trampoline) {
	if t.isLong {
		w.line("CALL runtime·entersyscall(SB)")
	}
}

// attach needs the same SP as detach.
func (w *assembler) attach(t trampoline) {
	if t.isLong {
		w.line("CALL runtime·exitsyscall(SB)")
	}
}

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
	if f.use.hasContext {
		size = roundUp(size, 8) + 8*len(failureFields)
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
