package link

import (
	"debug/elf"
	"encoding/binary"

	"github.com/simdop/simdop/builder/internal/isa"
)

type arm64 struct{}

func (arm64) set() *isa.Set { return isa.ARM64 }

// canTrustUndetectable is false, since the size of a frame with SVE's vectors differs by CPU.
func (arm64) canTrustUndetectable() bool { return false }

// lowBitsShifts has the relocations that give an address's 12 low bits, with the
// logarithm of the size that their instruction counts in.
var lowBitsShifts = map[elf.R_AARCH64]int{
	elf.R_AARCH64_ADD_ABS_LO12_NC:     0,
	elf.R_AARCH64_LDST8_ABS_LO12_NC:   0,
	elf.R_AARCH64_LDST16_ABS_LO12_NC:  1,
	elf.R_AARCH64_LDST32_ABS_LO12_NC:  2,
	elf.R_AARCH64_LDST64_ABS_LO12_NC:  3,
	elf.R_AARCH64_LDST128_ABS_LO12_NC: 4,
	elf.R_AARCH64_LD64_GOT_LO12_NC:    3,
}

// isPage is true of the relocations of an adrp, which gives the other bits.
func isPage(kind elf.R_AARCH64) bool {
	return kind == elf.R_AARCH64_ADR_PREL_PG_HI21 || kind == elf.R_AARCH64_ADR_PREL_PG_HI21_NC || kind == elf.R_AARCH64_ADR_GOT_PAGE
}

func (arm64) formOf(number uint32) form {
	kind := elf.R_AARCH64(number)
	switch kind {
	case elf.R_AARCH64_ABS64:
		return absolute
	case elf.R_AARCH64_ADR_GOT_PAGE, elf.R_AARCH64_LD64_GOT_LO12_NC:
		return throughSlot
	case elf.R_AARCH64_CALL26, elf.R_AARCH64_JUMP26, elf.R_AARCH64_LD_PREL_LO19, elf.R_AARCH64_CONDBR19,
		elf.R_AARCH64_ADR_PREL_LO21, elf.R_AARCH64_PREL32:
		return relative
	}
	if _, isLowBits := lowBitsShifts[kind]; isLowBits || isPage(kind) {
		return relative
	}
	return unknownForm
}

func (arm64) addressKinds() (inData, inCode uint32) {
	return uint32(elf.R_AARCH64_ABS64), uint32(elf.R_AARCH64_ADR_PREL_LO21)
}

func (arm64) bias(*isa.Instruction, relocation) int { return 0 }

const pageSize = 1 << 12

// addressIn returns what an adr or an adrp is to give. adrp finds a page of memory, and Go aligns no
// code to one. So it becomes an adr, and the pages are counted from the start of the image or the block.
func addressIn(kind elf.R_AARCH64, to place) int {
	if isPage(kind) {
		return to.offset &^ (pageSize - 1)
	}
	return to.offset
}

func (arm64) relocate(code []byte, number uint32, from int, to place) bool {
	kind := elf.R_AARCH64(number)
	word := binary.LittleEndian.Uint32(code)
	if shift, isLowBits := lowBitsShifts[kind]; isLowBits {
		binary.LittleEndian.PutUint32(code, word|field(to.offset&(pageSize-1)>>shift, 12, 10))
		return true
	}
	distance := addressIn(kind, to) - from
	reach := 1 << 20
	switch kind {
	case elf.R_AARCH64_PREL32:
		word, reach = uint32(distance), 1<<31-1
	case elf.R_AARCH64_CALL26, elf.R_AARCH64_JUMP26:
		word, reach = word|field(distance/4, 26, 0), 1<<27
	case elf.R_AARCH64_LD_PREL_LO19, elf.R_AARCH64_CONDBR19:
		word |= field(distance/4, 19, 5)
	default:
		word = adr(word&31, distance)
	}
	binary.LittleEndian.PutUint32(code, word)
	return !to.isInBlock && -reach <= distance && distance < reach
}

// field returns the low bits of value, moved to a position in an instruction.
func field(value, bits, position int) uint32 { return uint32(value) & (1<<bits - 1) << position }

func adr(register uint32, distance int) uint32 {
	return 0x1000_0000 | field(distance, 2, 29) | field(distance>>2, 19, 5) | register
}

// add returns two instructions that set one register to another plus a number of up to 24 bits, which may be negative.
func add(to, from uint32, number int) []byte {
	const add, subtract, shiftedBy12 = 0x9100_0000, 0xd100_0000, 1 << 22
	opcode := uint32(add)
	if number < 0 {
		opcode, number = subtract, -number
	}
	return words(opcode|shiftedBy12|field(number>>12, 12, 10)|from<<5|to, opcode|field(number, 12, 10)|to<<5|to)
}

func words(list ...uint32) (code []byte) { return appendWords(nil, list...) }

func appendWords(code []byte, list ...uint32) []byte {
	for _, word := range list {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

func (arm64) addressRegister(code []byte, number uint32) (int, bool) {
	kind := elf.R_AARCH64(number)
	return int(code[0] & 31), kind == elf.R_AARCH64_ADD_ABS_LO12_NC || kind == elf.R_AARCH64_ADR_PREL_LO21
}

func (arm64) loadSize() int { return 3 * word }

func (arm64) blockVeneerStack() int { return 0 }

// farVeneer works the address out in the instruction's own register, since no other is free.
func (arm64) farVeneer(at int, r farReference) (veneer, bool) {
	kind := elf.R_AARCH64(r.kind)
	if !isPage(kind) && kind != elf.R_AARCH64_ADR_PREL_LO21 {
		return veneer{}, false
	}
	register := binary.LittleEndian.Uint32(r.code) & 31
	offset := addressIn(kind, r.to)
	if !r.to.isInBlock {
		return veneer{code: append(words(adr(register, 0)), add(register, register, offset-at)...)}, true
	}
	const reach = 1 << 24
	code := add(register, register, offset%reach)
	if offset >= reach { // a rotation brings the higher bits within reach
		ror := func(bits uint32) uint32 { return 0x93c0_0000 | register<<16 | bits<<10 | register<<5 | register }
		code = appendWords(code, ror(24))
		code = append(code, add(register, register, offset/reach)...)
		code = appendWords(code, ror(64-24))
	}
	return veneer{load: &AddressLoad{Register: int(register)}, afterLoad: code}, true
}

func branch(opcode uint32, from, to int) uint32 { return opcode | field((to-from)/4, 26, 0) }

const branchOpcode, branchAndLinkOpcode = 0x1400_0000, 0x9400_0000

func (arm64) jump(from, to int) []byte { return words(branch(branchOpcode, from, to)) }
func (arm64) call(from, to int) []byte { return words(branch(branchAndLinkOpcode, from, to)) }

func (arm64) canDivert([]byte) bool { return true }

// callVeneer finds the slot through x16 or x17, which the calling convention leaves to veneers.
func (arm64) callVeneer(at int, c nilFrameCall) []byte {
	const callIndex, blrX16 = 4, 0xd63f_0200
	call := binary.LittleEndian.Uint32(c.code)
	scratch := uint32(16)
	if call == blrX16 {
		scratch = 17
	}
	if isDirect := call>>26 == branchAndLinkOpcode>>26; isDirect {
		call = branch(branchAndLinkOpcode, at+callIndex*word, c.callee)
	}
	code := appendWords(add(scratch, isa.StackRegister, -c.slot),
		0xf900_001d|scratch<<5, // str x29, [scratch]
		0xaa1f_03fd,            // mov x29, xzr
		call,
	)
	code = append(code, add(scratch, isa.StackRegister, -c.slot)...)
	return appendWords(code, 0xf940_001d|scratch<<5) // ldr x29, [scratch]
}

const loadOpcode, storeOpcode, brX16 = 0xf940_0000, 0xf900_0000, 0xd61f_0200

// inContext returns a load or a store of a word of the context.
func inContext(opcode, register uint32, offset int) uint32 {
	const sp = 31
	return opcode | field((ContextAboveSP+offset)/8, 12, 10) | sp<<5 | register
}

func (arm64) stub(at, callee, bytes, _ int) []byte {
	code := append(words(inContext(loadOpcode, 16, ContextReady)), add(16, 16, bytes)...)
	code = appendWords(code,
		0xeb10_001f|isa.StackRegister<<5, // cmp x26, x16
		0x5400_0043,                      // b.lo past the branch
	)
	return appendWords(code, branch(branchOpcode, at+len(code), callee), inContext(loadOpcode, 16, ContextDeepen), brX16)
}

func (arm64) failVeneer(int) []byte {
	return words(
		inContext(storeOpcode, 0, ContextFailure),
		inContext(storeOpcode, 1, ContextFailure+8),
		inContext(storeOpcode, 2, ContextFailure+16),
		inContext(loadOpcode, 16, ContextResume),
		brX16,
	)
}
