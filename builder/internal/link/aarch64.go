package link

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// StackRegister is the stack pointer of an image for arm64. The compiler must leave
// it alone, and each instruction that names SP is changed to name it instead.
//
// Go's runtime looks for a function's return address at SP. If C moved SP, no
// profile, panic or collection could get past the kernel.
const StackRegister = 26

func relocateARM64(code []byte, kind uint32, distance int) bool {
	word, d := binary.LittleEndian.Uint32(code), uint32(distance)
	switch elf.R_AARCH64(kind) {
	case elf.R_AARCH64_CALL26, elf.R_AARCH64_JUMP26:
		word |= d >> 2 & (1<<26 - 1)
	case elf.R_AARCH64_LD_PREL_LO19, elf.R_AARCH64_CONDBR19:
		word |= d >> 2 & (1<<19 - 1) << 5
	case elf.R_AARCH64_ADR_PREL_LO21:
		word |= d&3<<29 | d>>2&(1<<19-1)<<5
	default:
		return false
	}
	binary.LittleEndian.PutUint32(code, word)
	return true
}

// withStackRegister replaces SP. Register 31 means SP as the base of a load or a
// store, in an addition of an immediate or an extended register, and as the result
// of a logical operation with an immediate. Everywhere else it means zero.
func withStackRegister(word uint32) uint32 {
	const result, base = 0, 5 // where the two fields start
	replace := func(field int) {
		if word>>field&31 == 31 {
			word ^= (31 ^ StackRegister) << field
		}
	}
	switch {
	case word&0x0a00_0000 == 0x0800_0000 && word&0x3b00_0000 != 0x1800_0000: // but not a load of a literal
		replace(base)
	case word&0x1f80_0000 == 0x1100_0000 || word&0x1fe0_0000 == 0x0b20_0000:
		if replace(base); word>>29&1 == 0 { // it sets no flags
			replace(result)
		}
	case word&0x1f80_0000 == 0x1200_0000 && word>>29&3 != 3:
		replace(result)
	}
	return word
}

func decodeARM64(code []byte, offset int) (instruction, bool) {
	word := withStackRegister(binary.LittleEndian.Uint32(code))
	binary.LittleEndian.PutUint32(code, word)
	inst, err := arm64asm.Decode(code)
	if err != nil && word&0xdfe0_fc00 == 0x4e80_9400 {
		return instruction{size: 4, text: fmt.Sprintf("%cdot v%d.4s, v%d.16b, v%d.16b", "su"[word>>29&1], word&31, word>>5&31, word>>16&31)}, true
	} else if err != nil {
		// The package lacks newer vector instructions, which neither branch nor touch the stack.
		return instruction{size: 4, text: fmt.Sprintf(".inst %#08x", word)}, word>>25&7 == 7
	}
	in := instruction{size: 4, text: strings.TrimSpace(arm64asm.GNUSyntax(inst)), indirect: inst.Op == arm64asm.BLR || inst.Op == arm64asm.BR}
	for _, arg := range inst.Args {
		if distance, ok := arg.(arm64asm.PCRel); ok {
			in.target, in.calls = offset+int(distance), inst.Op == arm64asm.BL
			in.jumps = !in.calls && word>>26&7 == 5 // the class of branches
			in.text = strings.Replace(in.text, strings.ToLower(distance.String()), fmt.Sprintf("%#x", in.target), 1)
		}
	}
	if mask, ok := inst.Args[2].(arm64asm.Imm64); ok && inst.Op == arm64asm.AND && word&31 == StackRegister {
		in.realigns = -int(mask.Imm)
	}
	return in, true
}
