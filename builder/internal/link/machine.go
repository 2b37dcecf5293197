package link

import "debug/elf"

// A machine is what linking needs to know of an architecture.
type machine struct {
	// relocate makes the code at the offset from refer to the offset to.
	// It reports whether it knows that kind of relocation.
	relocate func(code []byte, kind uint32, from, to int) bool
	// decode reads the instruction that starts code, which is at the given offset.
	// It may change the instruction in place.
	decode func(code []byte, offset int) (instruction, bool)
	// jump returns an instruction as long as a call, which leads from one offset to another.
	jump func(from, to int) []byte
	// callVeneer returns the code, for the offset at, of a veneer that calls callee with a nil
	// frame pointer. Meanwhile the true one lies slot bytes below the stack pointer.
	// It does not include the jump back.
	callVeneer func(at, callee, slot int) []byte
}

var machines = map[elf.Machine]*machine{
	elf.EM_X86_64:  {relocateAMD64, decodeAMD64, jumpAMD64, callVeneerAMD64},
	elf.EM_AARCH64: {relocateARM64, decodeARM64, jumpARM64, callVeneerARM64},
}

// An instruction is what a machine's decoder tells of one.
type instruction struct {
	offset, size int
	mnemonic     string
	text         string
	extensions   []string // those that it needs beyond the architecture's baseline

	calls, jumps bool
	target       int  // of a call or a jump
	indirect     bool // it calls or jumps to an address in a register or in memory

	// Only amd64's decoder tells these.
	returns  bool
	endsPath bool   // the next instruction does not run after it
	moves    []move // what it does to the pointers into the stack, in order

	realigns          int  // it rounds the stack pointer down to a multiple of this
	takesFramePointer bool // it puts something other than a frame's address into that register
	wide              bool // it names a ymm or zmm register
}

// undetectable stands among the extensions of an instruction that no variant may hold,
// because package simd has no way to ask the CPU for it.
const undetectable = "?"
