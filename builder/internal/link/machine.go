package link

import "debug/elf"

// A machine is what linking needs to know of an architecture.
type machine struct {
	// relocate writes a distance into code, and reports whether it knows the kind.
	relocate func(code []byte, kind uint32, distance int) bool
	// decode reads the instruction that starts code, which is at the given offset.
	// It may change it in place.
	decode func(code []byte, offset int) (instruction, bool)
}

var machines = map[elf.Machine]*machine{
	elf.EM_X86_64:  {relocateAMD64, decodeAMD64},
	elf.EM_AARCH64: {relocateARM64, decodeARM64},
}

type instruction struct {
	size         int
	text         string
	calls, jumps bool
	target       int  // of a call or a jump
	indirect     bool // it calls or jumps to an address in a register or in memory
	realigns     int  // it rounds the stack pointer down to a multiple of this
}
