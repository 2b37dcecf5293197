package link

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

func relocateAMD64(code []byte, kind uint32, distance int) bool {
	if k := elf.R_X86_64(kind); k != elf.R_X86_64_PC32 && k != elf.R_X86_64_PLT32 {
		return false
	}
	binary.LittleEndian.PutUint32(code, uint32(distance))
	return true
}

// misread has the instructions that package x86asm gives a wrong length.
var misread = map[string]string{"\xc5\xf8\x77": "vzeroupper", "\xc5\xfc\x77": "vzeroall"}

// allowUnaligned turns an aligned load of 64 bytes into the one that takes any address,
// which is as fast. Linked with cgo for Windows, Go's code is aligned to only 32 bytes.
func allowUnaligned(code []byte) {
	const evex, opcode, modRM = 0x62, 4, 5
	if len(code) <= modRM || code[0] != evex || code[1]&7 != 1 || code[3]>>5&3 != 2 || code[modRM]>>6 == 3 {
		return
	}
	switch {
	case code[opcode] == 0x28: // vmovaps and vmovapd
		code[opcode] = 0x10
	case code[opcode] == 0x6f && code[2]&3 == 1: // vmovdqa32 and vmovdqa64
		code[2] ^= 1 ^ 2
	}
}

func decodeAMD64(code []byte, offset int) (instruction, bool) {
	if text, ok := misread[string(code[:min(3, len(code))])]; ok {
		return instruction{size: 3, text: text}, true
	}
	allowUnaligned(code)
	inst, err := x86asm.Decode(code, 64)
	if err != nil || inst.Op == 0 {
		return instruction{}, false
	}
	in := instruction{size: inst.Len, text: x86asm.IntelSyntax(inst, 0, nil), calls: inst.Op == x86asm.CALL}
	switch arg := inst.Args[0].(type) {
	case x86asm.Rel:
		in.jumps, in.target = !in.calls, offset+inst.Len+int(arg)
		in.text = fmt.Sprintf("%s %#x", strings.Fields(in.text)[0], in.target)
	default:
		in.indirect = in.calls || inst.Op == x86asm.JMP
		if mask, ok := inst.Args[1].(x86asm.Imm); ok && inst.Op == x86asm.AND && arg == x86asm.RSP {
			in.realigns = -int(int32(mask))
		}
	}
	return in, true
}
