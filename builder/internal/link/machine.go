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

	stackPointer int   // the number of that register
	scratch      []int // the registers that a callee may change
	callPushes   int   // the bytes of stack that a call itself takes
}

var machines = map[elf.Machine]*machine{
	elf.EM_X86_64: {
		relocate: relocateAMD64, decode: decodeAMD64, jump: jumpAMD64, callVeneer: callVeneerAMD64,
		stackPointer: rsp, scratch: scratchAMD64, callPushes: slotSize,
	},
	elf.EM_AARCH64: {
		relocate: relocateARM64, decode: decodeARM64, jump: jumpARM64, callVeneer: callVeneerARM64,
		stackPointer: StackRegister, scratch: scratchARM64,
	},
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
	returns      bool
	endsPath     bool // the next instruction does not run after it

	effect func(*state) // on the general registers and the stack; it may be nil

	takesFramePointer bool // it puts something other than a frame's address into that register
	takesReserved     bool // it changes a register that the compiler is told to leave alone
	setsMode          bool // as in [Image]
	wide              bool // it names a ymm or zmm register
}

// undetectable stands among the extensions of an instruction that no variant may hold,
// because package simd has no way to ask the CPU for it.
const undetectable = "?"
