package link

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"
)

// StackRegister is the stack pointer of an image for arm64. The compiler must leave
// it alone, and each instruction that names SP is changed to name it instead.
//
// Go's runtime looks for a function's return address at SP. If C moved SP, no
// profile, panic or collection could get past the kernel.
const StackRegister = 26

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

func relocateARM64(code []byte, kind uint32, from, to int) bool {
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
		shift, ok := lowBitsShifts[kind]
		if !ok {
			return false
		}
		word |= field(to&(pageSize-1)>>shift, 12, 10)
	}
	binary.LittleEndian.PutUint32(code, word)
	return true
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

func jumpARM64(from, to int) []byte { return words(0x1400_0000 | field((to-from)/4, 26, 0)) }

// callVeneerARM64 finds the slot through x16, which the calling convention leaves to veneers.
func callVeneerARM64(at, callee, slot int) []byte {
	const callIndex = 4
	high := 0xd140_0010 | field(slot>>12, 12, 10) | StackRegister<<5 // sub x16, x26, #high, lsl #12
	low := 0xd100_0210 | field(slot, 12, 10)                         // sub x16, x16, #low
	return words(
		high, low,
		0xf900_021d, // str x29, [x16]
		0xaa1f_03fd, // mov x29, xzr
		0x9400_0000|field((callee-at)/4-callIndex, 26, 0), // bl callee
		high, low,
		0xf940_021d, // ldr x29, [x16]
	)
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
		replace(base)
		if word>>29&1 == 0 { // it sets no flags
			replace(result)
		}
	case word&0x1f80_0000 == 0x1200_0000 && word>>29&3 != 3:
		replace(result)
	}
	return word
}

func decodeARM64(code []byte, offset int) (instruction, bool) {
	if len(code) < 4 {
		return instruction{}, false
	}
	original := binary.LittleEndian.Uint32(code)
	word := withStackRegister(original)
	binary.LittleEndian.PutUint32(code, word)
	if newer, ok := findNewerARM64(word); ok { // none of them branches or moves a base
		in := instruction{size: 4, mnemonic: newer.mnemonic, extensions: []string{newer.extension}}
		in.text = fmt.Sprintf("%s (.inst %#08x)", newer.mnemonic, word)
		results := newer.results(word)
		in.effect = func(s *state) { s.forget(results...) }
		in.takesFramePointer = slices.Contains(results, framePointerARM64)
		in.takesReserved = slices.ContainsFunc(results, isReserved)
		return in, true
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return instruction{}, false
	}
	in := instruction{size: 4, mnemonic: strings.ToLower(inst.Op.String()), text: strings.TrimSpace(arm64asm.GNUSyntax(inst))}
	in.extensions = extensionsARM64(word, in.mnemonic)
	for _, arg := range inst.Args {
		if distance, ok := arg.(arm64asm.PCRel); ok {
			in.target = offset + int(distance)
			in.calls = inst.Op == arm64asm.BL
			in.jumps = !in.calls && word>>26&7 == 5 // the class of branches
			in.text = strings.Replace(in.text, strings.ToLower(distance.String()), fmt.Sprintf("%#x", in.target), 1)
		}
	}
	in.returns = inst.Op == arm64asm.RET
	in.indirect = inst.Op == arm64asm.BLR || inst.Op == arm64asm.BR || in.returns && inst.Args[0] != arm64asm.X30
	alwaysJumps := hasBits(word, "000101")
	in.endsPath = in.returns || alwaysJumps || inst.Op == arm64asm.BR || inst.Op == arm64asm.BRK || inst.Op == arm64asm.HLT
	in.effect = func(s *state) { stateARM64{s}.run(inst) }
	in.setsMode = hasBits(word, "11010101 00011011 01000100 000") // msr fpcr

	results := resultsARM64(inst)
	isFromStack := word>>5&31 == StackRegister
	in.takesFramePointer = slices.Contains(results, framePointerARM64) && !isFromStack
	resultWasSP := word&31 != original&31
	in.takesReserved = slices.ContainsFunc(results, isReserved) && !resultWasSP
	return in, true
}

const framePointerARM64 = 29

// isReserved is true of the system's register, of [StackRegister], and of Go's for the goroutine.
func isReserved(register int) bool {
	return register == 18 || register == StackRegister || register == 28
}
