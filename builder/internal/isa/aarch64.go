package isa

import (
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

func decodeARM64(code []byte, offset int) (Instruction, bool) {
	if len(code) < 4 {
		return Instruction{}, false
	}
	original := binary.LittleEndian.Uint32(code)
	word := withStackRegister(original)
	binary.LittleEndian.PutUint32(code, word)
	in, ok := readARM64(code, offset)
	if resultWasSP := word&31 != original&31; resultWasSP {
		in.TakesReserved = false
	}
	return in, ok
}

func readARM64(code []byte, offset int) (Instruction, bool) {
	word := binary.LittleEndian.Uint32(code)
	if newer, ok := findNewerARM64(word); ok { // none of them branches or moves a base
		in := Instruction{Size: 4, Mnemonic: newer.mnemonic, Extensions: []string{newer.extension}}
		in.Text = fmt.Sprintf("%s (.inst %#08x)", newer.mnemonic, word)
		results := newer.results(word)
		in.effect = func(s *State) { s.forget(results...) }
		in.TakesFramePointer = slices.Contains(results, framePointerARM64)
		in.TakesReserved = slices.ContainsFunc(results, isReserved)
		return in, true
	}
	inst, err := arm64asm.Decode(code)
	if err != nil {
		return Instruction{}, false
	}
	in := Instruction{Size: 4, Mnemonic: strings.ToLower(inst.Op.String()), Text: strings.TrimSpace(arm64asm.GNUSyntax(inst))}
	in.Extensions = extensionsARM64(word, in.Mnemonic)
	for _, arg := range inst.Args {
		if distance, ok := arg.(arm64asm.PCRel); ok {
			in.Target = offset + int(distance)
			in.Calls = inst.Op == arm64asm.BL
			in.Jumps = !in.Calls && word>>26&7 == 5 // the class of branches
			in.Text = strings.Replace(in.Text, strings.ToLower(distance.String()), fmt.Sprintf("%#x", in.Target), 1)
		}
	}
	in.TakesAddress = inst.Op == arm64asm.ADR
	in.CallsSystem = inst.Op == arm64asm.SVC
	in.Calls = in.Calls || inst.Op == arm64asm.BLR
	in.Returns = inst.Op == arm64asm.RET && inst.Args[0] == arm64asm.X30
	in.Indirect = inst.Op == arm64asm.BLR || inst.Op == arm64asm.BR || inst.Op == arm64asm.RET && !in.Returns
	alwaysJumps := hasBits(word, "000101")
	in.EndsPath = inst.Op == arm64asm.RET || alwaysJumps || inst.Op == arm64asm.BR || inst.Op == arm64asm.BRK || inst.Op == arm64asm.HLT
	in.effect = func(s *State) { stateARM64{s}.run(inst) }
	in.SetsMode = hasBits(word, "11010101 00011011 01000100 000") // msr fpcr

	results := resultsARM64(inst)
	isFromStack := word>>5&31 == StackRegister
	in.TakesFramePointer = slices.Contains(results, framePointerARM64) && !isFromStack
	in.MakesFrame = slices.Contains(results, framePointerARM64) && isFromStack
	in.TakesReserved = slices.ContainsFunc(results, isReserved)
	return in, true
}

const framePointerARM64 = 29

// isReserved is true of the system's register, of [StackRegister], and of Go's for the goroutine.
func isReserved(register int) bool {
	return register == 18 || register == StackRegister || register == 28
}
