package link

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

type amd64 struct{}

func (amd64) set() *isa.Set { return isa.AMD64 }

func (amd64) canTrustUndetectable() bool { return true }

func (amd64) formOf(kind uint32) form {
	switch elf.R_X86_64(kind) {
	case elf.R_X86_64_PC32, elf.R_X86_64_PLT32:
		return relative
	case elf.R_X86_64_64:
		return absolute
	case elf.R_X86_64_GOTPCREL, elf.R_X86_64_GOTPCRELX, elf.R_X86_64_REX_GOTPCRELX:
		return throughSlot
	}
	return unknownForm
}

func (amd64) addressKinds() (inData, inCode uint32) {
	return uint32(elf.R_X86_64_64), uint32(elf.R_X86_64_PC32)
}

// bias is not 0, since the CPU counts from the end of the instruction, and a relocation from its own place.
func (amd64) bias(in *isa.Instruction, r relocation) int {
	if in == nil {
		return 0
	}
	return in.End() - r.offset
}

func (amd64) relocate(code []byte, _ uint32, from int, to place) bool {
	binary.LittleEndian.PutUint32(code, uint32(to.offset-from))
	return !to.isInBlock
}

// encode appends an instruction that ends in a number of 32 bits.
func encode(code []byte, start string, number int) []byte {
	return binary.LittleEndian.AppendUint32(append(code, start...), uint32(number))
}

func (m amd64) addressRegister(code []byte, _ uint32) (int, bool) {
	const lea, wide = 0x8d, 0x48
	if len(code) != m.loadSize() || code[0]&^7 != wide || code[1] != lea {
		return 0, false
	}
	rex, modRM := code[0], code[2]
	return int(rex&4<<1 | modRM>>3&7), true
}

func (amd64) loadSize() int { return 7 }

// blockVeneerStack is just beyond the red zone, where assembly may keep things.
func (amd64) blockVeneerStack() int { return 128 + isa.SlotSize }

// farVeneer borrows a register for the block's address, and repeats the instruction with [register+d] in place of [rip+d].
func (m amd64) farVeneer(_ int, r farReference) (veneer, bool) {
	const modRMMask, ripRelative, withDisplacement = 0xc7, 0x05, 0x80
	state := isa.AMD64.Enter(0, new(isa.Extent))
	state.Run(r.in)
	pushed, isKnown := state.Depth()
	if !isKnown || r.in.Indirect || r.code[r.field-1]&modRMMask != ripRelative {
		return veneer{}, false
	}
	// An instruction names two registers at most, and none with a memory operand uses rsi unnamed.
	const rsi, rdi, rbx = 6, 7, 3
	free := slices.DeleteFunc([]int{rsi, rdi, rbx}, r.in.Names)[0]
	onStack := string([]byte{0x84 | byte(free)<<3, 0x24})

	moved := slices.Clone(r.code)
	moved[r.field-1] = moved[r.field-1]&^modRMMask | withDisplacement | byte(free)
	binary.LittleEndian.PutUint32(moved[r.field:], uint32(r.to.offset))
	return veneer{
		code:      encode(nil, "\x48\x89"+onStack, -m.blockVeneerStack()), // mov [rsp-136], free
		load:      &AddressLoad{Register: free},
		afterLoad: encode(moved, "\x48\x8b"+onStack, pushed-m.blockVeneerStack()), // mov free, [rsp-136]
	}, true
}

const callOpcode, jumpOpcode, branchSize = "\xe8", "\xe9", 5

// appendBranch appends a call or a jump to code, which starts at the offset at.
func appendBranch(code []byte, opcode string, at, to int) []byte {
	return encode(code, opcode, to-(at+len(code)+branchSize))
}

func (amd64) jump(from, to int) []byte { return appendBranch(nil, jumpOpcode, from, to) }
func (amd64) call(from, to int) []byte { return appendBranch(nil, callOpcode, from, to) }

// canDivert is false of a call that names a register or memory. Compilers are told to call a thunk instead.
func (amd64) canDivert(call []byte) bool { return string(call[:1]) == callOpcode }

func (amd64) callVeneer(at int, c nilFrameCall) []byte {
	code := encode(nil, "\x48\x89\xac\x24", -c.slot) // mov [rsp-slot], rbp
	code = append(code, "\x31\xed"...)               // xor ebp, ebp
	code = appendBranch(code, callOpcode, at, c.callee)
	return encode(code, "\x48\x8b\xac\x24", -c.slot) // mov rbp, [rsp-slot]
}

// stub keeps every register, since gcc counts on those that it knows a callee to leave alone.
func (amd64) stub(at, callee, bytes, span int) []byte {
	code := []byte("\x4c\x89\x5c\x24\xf0")               // mov [rsp-16], r11
	code = append(code, "\x48\x89\x44\x24\xe8"...)       // mov [rsp-24], rax
	code = append(code, "\x49\x89\xe3"...)               // mov r11, rsp
	code = encode(code, "\x49\x81\xe3", -CellSize)       // and r11, -CellSize
	code = encode(code, "\x4d\x8b\x9b", -2*span)         // mov r11, [r11-2*span]
	code = encode(code, "\x48\x8d\x84\x24", -bytes)      // lea rax, [rsp-bytes]
	code = append(code, 0x49, 0x3b, 0x43, ContextReady)  // cmp rax, [r11+ContextReady]
	code = append(code, "\x73\x04"...)                   // jae past the call
	code = append(code, 0x41, 0xff, 0x53, ContextDeepen) // call [r11+ContextDeepen]
	code = append(code, "\x48\x8b\x44\x24\xe8"...)       // mov rax, [rsp-24]
	code = append(code, "\x4c\x8b\x5c\x24\xf0"...)       // mov r11, [rsp-16]
	return appendBranch(code, jumpOpcode, at, callee)
}

func (amd64) failVeneer(span int) []byte {
	code := []byte("\x48\x89\xe3")                           // mov rbx, rsp
	code = encode(code, "\x48\x81\xe3", -CellSize)           // and rbx, -CellSize
	code = encode(code, "\x48\x8b\x9b", -2*span)             // mov rbx, [rbx-2*span]
	code = append(code, 0x48, 0x89, 0x7b, ContextFailure)    // mov [rbx+ContextFailure], rdi
	code = append(code, 0x48, 0x89, 0x73, ContextFailure+8)  // and rsi
	code = append(code, 0x48, 0x89, 0x53, ContextFailure+16) // and rdx
	return append(code, 0xff, 0x63, ContextResume)           // jmp [rbx+ContextResume]
}

// vzeroupperVeneer returns an entry that clears the upper parts of the vector registers after
// the function. The return address waits in r13, so the stack is as the function expects it.
func vzeroupperVeneer(at, function int) []byte {
	code := []byte("\x41\x5d") // pop r13
	code = appendBranch(code, callOpcode, at, function)
	code = append(code, "\xc5\xf8\x77"...) // vzeroupper
	return append(code, "\x41\x55\xc3"...) // push r13; ret
}
