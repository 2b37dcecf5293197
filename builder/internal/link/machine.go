package link

import (
	"debug/elf"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A machine is all that linking needs to know of an architecture. Offsets are those of the image.
type machine interface {
	set() *isa.Set

	// isRelative reports whether relocate knows a kind of relocation.
	isRelative(kind uint32) bool
	// relocate makes code, which is at the offset from, refer to the offset to.
	relocate(code []byte, kind uint32, from, to int)
	// bias is how far beyond its symbol and addend an instruction's relocation leads.
	bias(in *isa.Instruction, r relocation) int

	// jump returns an instruction as long as a call, which leads from one offset to another.
	jump(from, to int) []byte
	// callVeneer returns the code, for the offset at, that calls callee with a nil frame pointer.
	// Meanwhile the true one lies slot bytes below the stack pointer.
	callVeneer(at, callee, slot int) []byte
}

var machines = map[elf.Machine]machine{elf.EM_X86_64: amd64{}, elf.EM_AARCH64: arm64{}}
