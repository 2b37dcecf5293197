// Package isa reads one instruction of amd64 or arm64: its length, the extensions
// that it needs, where it branches, and what it does to the stack.
package isa

// A Set is the instructions of one architecture.
type Set struct {
	// Decode reads the instruction that starts code, which is at the given offset. It first
	// changes that in place to a form that can run in a Go program; see [StackRegister].
	Decode func(code []byte, offset int) (Instruction, bool)
	// CallPushes is the bytes of stack that a call itself takes.
	CallPushes int

	asItIs       func(code []byte, offset int) (Instruction, bool) // is Decode, with no change
	stackPointer int                                               // the number of that register
	scratch      []int                                             // the registers that a callee may change
}

// The sets.
var (
	AMD64 = &Set{Decode: decodeAMD64, asItIs: decodeAMD64, CallPushes: SlotSize, stackPointer: rsp, scratch: scratchAMD64}
	ARM64 = &Set{Decode: decodeARM64, asItIs: readARM64, stackPointer: StackRegister, scratch: scratchARM64}
)

// ForLinkedCode returns the set for code that is ready to run, and that may name arm64's true stack pointer.
func (set *Set) ForLinkedCode() *Set {
	linked := *set
	linked.Decode = set.asItIs
	return &linked
}

// DecodeAll reads the instructions from start to end, up to one that it does not know.
func (set *Set) DecodeAll(code []byte, start, end int) (instructions []Instruction, decodedTo int) {
	for start < end {
		in, ok := set.Decode(code[start:end], start)
		if !ok {
			break
		}
		in.Offset = start
		instructions = append(instructions, in)
		start += in.Size
	}
	return instructions, start
}

// An Instruction is what a decoder tells of one.
type Instruction struct {
	Offset, Size int
	Mnemonic     string
	Text         string
	Extensions   []string // those that it needs beyond the architecture's baseline, by their names in package simd

	Calls, Jumps bool
	TakesAddress bool // it puts the address of Target into a register
	Target       int  // the offset that it calls, jumps to or takes the address of
	Indirect     bool // it calls or jumps to an address in a register or in memory
	Returns      bool
	EndsPath     bool // the next instruction does not run after it

	CallsSystem       bool
	MakesFrame        bool // it puts a frame's address into the frame pointer
	TakesFramePointer bool // it puts something other than a frame's address into that register
	TakesReserved     bool // it changes a register that the compiler is told to leave alone
	SetsMode          bool // it may change the floating-point mode, or amd64's direction flag
	Wide              bool // it names a ymm or zmm register

	named  uint32       // on amd64, a bit for each general register among its operands
	effect func(*State) // on the general registers and the stack; it may be nil
}

// End returns the offset of the next instruction.
func (in *Instruction) End() int { return in.Offset + in.Size }

// Names reports whether a general register of amd64, or a part of it, is an operand.
func (in *Instruction) Names(register int) bool { return in.named>>register&1 == 1 }

// Undetectable stands among the extensions of an instruction that no variant may hold,
// because package simd has no way to ask the CPU for it.
const Undetectable = "?"
