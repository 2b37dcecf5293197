package link

import (
	"debug/elf"
	"encoding/binary"

	"github.com/simdop/simdop/builder/internal/isa"
)

type arm64 struct{}

func (arm64) set() *isa.Set { return isa.ARM64 }

// lowBitsShifts has the relocations that give an address's 12 low bits, with the
// logarithm of the size that their instruction counts in.
var lowBitsShifts = map[elf.R_AARCH64]int{
	elf.R_AARCH64_ADD_ABS_LO12_NC:     0,
	elf.R_AARCH64_LDST8_ABS_LO12_NC:   0,
	elf.R_AARCH64_LDST16_ABS_LO12_NC:  1,
	elf.R_AARCH64_LDST32_ABS_LO12_NC:  2,
	elf.R_AARCH64_LDST64_ABS_LO12_NC:  3,
	elf.R_AARCH64_LDST128_ABS_LO12_NC: 4,
}

func (arm64) isRelative(kind uint32) bool {
	switch kind := elf.R_AARCH64(kind); kind {
	case elf.R_AARCH64_CALL26, elf.R_AARCH64_JUMP26, elf.R_AARCH64_LD_PREL_LO19, elf.R_AARCH64_CONDBR19,
		elf.R_AARCH64_ADR_PREL_LO21, elf.R_AARCH64_ADR_PREL_PG_HI21, elf.R_AARCH64_ADR_PREL_PG_HI21_NC:
		return true
	default:
		_, ok := lowBitsShifts[kind]
		return ok
	}
}

func (arm64) bias(*isa.Instruction, relocation) int { return 0 }

func (arm64) relocate(code []byte, kind uint32, from, to int) {
	const pageSize, pageBit = 1 << 12, 1 << 31
	word := binary.LittleEndian.Uint32(code)
	switch kind := elf.R_AARCH64(kind); kind {
	case elf.R_AARCH64_CALL26, elf.R_AARCH64_JUMP26:
		word |= field((to-from)/4, 26, 0)
	case elf.R_AARCH64_LD_PREL_LO19, elf.R_AARCH64_CONDBR19:
		word |= field((to-from)/4, 19, 5)
	case elf.R_AARCH64_ADR_PREL_LO21:
		word |= adrFields(to - from)
	case elf.R_AARCH64_ADR_PREL_PG_HI21, elf.R_AARCH64_ADR_PREL_PG_HI21_NC:
		// adrp finds a page of memory, and Go aligns no code to one. So it becomes an adr,
		// and the pages are counted from the start of the image.
		word = word&^pageBit | adrFields(to&^(pageSize-1)-from)
	default:
		word |= field(to&(pageSize-1)>>lowBitsShifts[kind], 12, 10)
	}
	binary.LittleEndian.PutUint32(code, word)
}

// field returns the low bits of value, moved to a position in an instruction.
func field(value, bits, position int) uint32 { return uint32(value) & (1<<bits - 1) << position }

func adrFields(distance int) uint32 { return field(distance, 2, 29) | field(distance>>2, 19, 5) }

func words(list ...uint32) (code []byte) {
	for _, word := range list {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

func (arm64) jump(from, to int) []byte { return words(0x1400_0000 | field((to-from)/4, 26, 0)) }

// callVeneer finds the slot through x16, which the calling convention leaves to veneers.
func (arm64) callVeneer(at, callee, slot int) []byte {
	const callIndex = 4
	high := 0xd140_0010 | field(slot>>12, 12, 10) | isa.StackRegister<<5 // sub x16, x26, #high, lsl #12
	low := 0xd100_0210 | field(slot, 12, 10)                             // sub x16, x16, #low
	return words(
		high, low,
		0xf900_021d, // str x29, [x16]
		0xaa1f_03fd, // mov x29, xzr
		0x9400_0000|field((callee-at)/4-callIndex, 26, 0), // bl callee
		high, low,
		0xf940_021d, // ldr x29, [x16]
	)
}
