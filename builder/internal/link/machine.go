package link

import (
	"debug/elf"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A machine is all that linking needs to know of an architecture. Offsets are those of the image.
type machine interface {
	set() *isa.Set
	// canTrustUndetectable reports whether the stack can be followed through such instructions.
	canTrustUndetectable() bool

	formOf(kind uint32) form
	// addressKinds returns the kind of relocation that is absolute, and that of an instruction that takes an address.
	addressKinds() (inData, inCode uint32)
	// bias is how far beyond its symbol and addend a relocation leads. in is nil outside an instruction.
	bias(in *isa.Instruction, r relocation) int
	// relocate makes code refer to a place, counting from the offset from. It reports whether that is within its reach.
	relocate(code []byte, kind uint32, from int, to place) bool
	// farVeneer returns one, for the offset at, that stands in for an instruction whose target is not.
	farVeneer(at int, r farReference) (veneer, bool)
	// blockVeneerStack is how far below the stack pointer such a veneer writes.
	blockVeneerStack() int
	// addressRegister returns the one that an instruction with a relocation puts its target's address into, if it does.
	addressRegister(code []byte, kind uint32) (int, bool)
	// loadSize is that of Go's instructions for an [AddressLoad].
	loadSize() int

	// jump and call return an instruction that leads from one offset to another.
	jump(from, to int) []byte
	call(from, to int) []byte
	// canDivert reports whether a jump fits in place of a call.
	canDivert(call []byte) bool
	// callVeneer returns the code of a call, for the offset at.
	callVeneer(at int, c nilFrameCall) []byte
	// stub returns the code, for the offset at, that makes so many bytes of stack ready and jumps to callee. It keeps the arguments.
	stub(at, callee, bytes, span int) []byte
	// failVeneer returns the code of simdop_fail_.
	failVeneer(span int) []byte
}

var machines = map[elf.Machine]machine{elf.EM_X86_64: amd64{}, elf.EM_AARCH64: arm64{}}

// A form is how a kind of relocation refers to its symbol.
type form int

const (
	unknownForm form = iota
	relative         // by its distance
	absolute         // by its address, in 64 bits
	throughSlot      // by the distance of a word that holds its address
)

// A farReference is an instruction whose target lies in the block, or too far away in the image.
type farReference struct {
	in    *isa.Instruction
	code  []byte
	kind  uint32
	field int // the offset of the relocation in code
	to    place
}

// A nilFrameCall is a call that a veneer makes. Meanwhile the true frame pointer lies slot bytes below the stack pointer.
type nilFrameCall struct {
	code   []byte // of the call that it stands in for
	callee int    // unless that names a register
	slot   int
}
