package link

import (
	"debug/elf"
	"encoding/binary"

	"github.com/simdop/simdop/builder/internal/isa"
)

type amd64 struct{}

func (amd64) set() *isa.Set { return isa.AMD64 }

func (amd64) isRelative(kind uint32) bool {
	return elf.R_X86_64(kind) == elf.R_X86_64_PC32 || elf.R_X86_64(kind) == elf.R_X86_64_PLT32
}

func (amd64) relocate(code []byte, _ uint32, from, to int) {
	binary.LittleEndian.PutUint32(code, uint32(to-from))
}

// bias is not 0, since the CPU counts from the end of the instruction, and a relocation from its own place.
func (amd64) bias(in *isa.Instruction, r relocation) int { return in.End() - r.offset }

const callOpcode, jumpOpcode = 0xe8, 0xe9

// appendBranch appends a call or a jump to code, which starts at the offset at.
func appendBranch(code []byte, opcode byte, at, to int) []byte {
	const size = 5
	next := at + len(code) + size
	return binary.LittleEndian.AppendUint32(append(code, opcode), uint32(to-next))
}

func (amd64) jump(from, to int) []byte { return appendBranch(nil, jumpOpcode, from, to) }

func (amd64) callVeneer(at, callee, slot int) []byte {
	code := []byte{0x48, 0x89, 0xac, 0x24} // mov [rsp-slot], rbp
	code = binary.LittleEndian.AppendUint32(code, uint32(-slot))
	code = append(code, 0x31, 0xed) // xor ebp, ebp
	code = appendBranch(code, callOpcode, at, callee)
	code = append(code, 0x48, 0x8b, 0xac, 0x24) // mov rbp, [rsp-slot]
	return binary.LittleEndian.AppendUint32(code, uint32(-slot))
}

// vzeroupperVeneer returns an entry that clears the upper parts of the vector registers after
// the function. The return address waits in r13, so the stack is as the function expects it.
func vzeroupperVeneer(at, function int) []byte {
	code := []byte{0x41, 0x5d} // pop r13
	code = appendBranch(code, callOpcode, at, function)
	code = append(code, 0xc5, 0xf8, 0x77) // vzeroupper
	return append(code, 0x41, 0x55, 0xc3) // push r13; ret
}
