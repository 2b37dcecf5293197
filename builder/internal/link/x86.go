package link

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

func relocateAMD64(code []byte, kind uint32, from, to int) bool {
	if k := elf.R_X86_64(kind); k != elf.R_X86_64_PC32 && k != elf.R_X86_64_PLT32 {
		return false
	}
	binary.LittleEndian.PutUint32(code, uint32(to-from))
	return true
}

// appendBranch appends a call or a jump to code, which starts at the offset at.
func appendBranch(code []byte, opcode byte, at, to int) []byte {
	const size = 5
	next := at + len(code) + size
	return binary.LittleEndian.AppendUint32(append(code, opcode), uint32(to-next))
}

const callOpcode, jumpOpcode = 0xe8, 0xe9

func jumpAMD64(from, to int) []byte { return appendBranch(nil, jumpOpcode, from, to) }

func callVeneerAMD64(at, callee, slot int) []byte {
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

// The first bytes of the three encodings of AVX.
const vex2, vex3, evex = 0xc5, 0xc4, 0x62

// allowUnaligned turns an aligned load of 64 bytes into the one that takes any address,
// which is as fast. Linked with cgo for Windows, Go's code is aligned to only 32 bytes.
func allowUnaligned(code []byte) {
	const opcode, modRM = 4, 5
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

// plainInstructions have no operands, and x86asm cannot read them or gives them a wrong length.
var plainInstructions = []struct {
	code, mnemonic string
	extensions     []string
}{
	{"\xc5\xf8\x77", "vzeroupper", []string{"avx"}},
	{"\xc5\xfc\x77", "vzeroall", []string{"avx"}},
	{"\xc4\xe1\x78\x77", "vzeroupper", []string{"avx"}},
	{"\xc4\xe1\x7c\x77", "vzeroall", []string{"avx"}},
	{"\xf3\x0f\x1e\xfa", "endbr64", nil}, // a nop to older CPUs
}

// standIns let x86asm read an instruction that it lacks as one with the same operands.
// Each is a prefix and three bytes of opcode.
var standIns = map[string]struct{ code, mnemonic string }{
	"\x66\x0f\x38\xf6": {"\xf2\x0f\x38\xf1", "adcx"}, // as crc32
	"\xf3\x0f\x38\xf6": {"\xf2\x0f\x38\xf1", "adox"},
	"\x66\x0f\x38\xcf": {"\x66\x0f\x38\x00", "gf2p8mulb"},     // as pshufb
	"\x66\x0f\x3a\xce": {"\x66\x0f\x3a\x0f", "gf2p8affineqb"}, // as palignr
	"\x66\x0f\x3a\xcf": {"\x66\x0f\x3a\x0f", "gf2p8affineinvqb"},
}

// withStandIn returns code that x86asm can read, and the true mnemonic if it had to change the code.
func withStandIn(code []byte) (readable []byte, mnemonic string) {
	const longest = 15
	opcode := 1
	if len(code) > 1 && code[1]&0xf0 == 0x40 { // a REX prefix
		opcode++
	}
	if len(code) < opcode+3 {
		return code, ""
	}
	standIn, ok := standIns[string(code[:1])+string(code[opcode:opcode+3])]
	if !ok {
		return code, ""
	}
	readable = slices.Clone(code[:min(len(code), longest)])
	readable[0] = standIn.code[0]
	copy(readable[opcode:], standIn.code[1:])
	return readable, standIn.mnemonic
}

// addressPrefixes choose the segment or the size of an address.
var addressPrefixes = map[byte]string{0x26: "es", 0x2e: "cs", 0x36: "ss", 0x3e: "ds", 0x64: "fs", 0x65: "gs", 0x67: "addr32"}

// hasUnreadPrefix reports whether code starts with one of those, before
// an instruction that x86asm reads only without it.
func hasUnreadPrefix(code []byte) bool {
	if len(code) < 2 || addressPrefixes[code[0]] == "" {
		return false
	}
	rest := code[1:]
	_, standsFor := withStandIn(rest)
	return standsFor != "" || slices.Contains([]byte{vex2, vex3, evex}, rest[0]) || hasUnreadPrefix(rest)
}

// read is [x86asm.Decode], which leaves out the operand of a 64-bit rdrand.
func read(code []byte) (x86asm.Inst, error) {
	inst, err := x86asm.Decode(code, 64)
	if err == nil && inst.Op == x86asm.RDRAND && inst.Args[0] == nil && inst.Len >= 4 {
		rex, modRM := code[inst.Len-4], code[inst.Len-1]
		if isRegister := modRM>>6 == 3; isRegister {
			inst.Args[0] = x86asm.RAX + x86asm.Reg(rex&1<<3|modRM&7)
		}
	}
	return inst, err
}

func decodeAMD64(code []byte, offset int) (instruction, bool) {
	if hasUnreadPrefix(code) {
		in, ok := decodeAMD64(code[1:], offset+1)
		in.size++
		in.text = addressPrefixes[code[0]] + " " + in.text
		return in, ok
	}
	for _, plain := range plainInstructions {
		if bytes.HasPrefix(code, []byte(plain.code)) {
			return instruction{size: len(plain.code), mnemonic: plain.mnemonic, text: plain.mnemonic, extensions: plain.extensions}, true
		}
	}
	allowUnaligned(code)
	readable, trueMnemonic := withStandIn(code)
	inst, err := read(readable)
	if err != nil || inst.Op == 0 || isMisread(code, inst) {
		return instruction{}, false
	}
	in := instruction{size: inst.Len, mnemonic: strings.ToLower(inst.Op.String()), text: x86asm.IntelSyntax(inst, 0, nil)}
	if trueMnemonic != "" {
		in.text = strings.Replace(in.text, in.mnemonic, trueMnemonic, 1)
		in.mnemonic = trueMnemonic
	}
	in.extensions = extensionsAMD64(form(inst), in.mnemonic)
	in.calls = inst.Op == x86asm.CALL
	if distance, ok := inst.Args[0].(x86asm.Rel); ok {
		in.jumps = !in.calls
		in.target = offset + inst.Len + int(distance)
		in.text = fmt.Sprintf("%s %#x", in.mnemonic, in.target)
	} else {
		in.indirect = in.calls || inst.Op == x86asm.JMP || inst.Op == x86asm.LCALL || inst.Op == x86asm.LJMP
	}
	in.returns = inst.Op == x86asm.RET
	in.endsPath = in.returns || inst.Op == x86asm.JMP || isTrap(inst)
	in.effect = func(s *state) { stateAMD64{s}.run(inst) }
	in.setsMode = slices.Contains(modeSetters, inst.Op)
	in.takesFramePointer = takesRBP(inst)
	in.wide = slices.ContainsFunc(inst.Args[:], isWide)
	return in, true
}

// modeSetters change MXCSR, the x87 control word or the direction flag. Two that save
// the x87's state also reset it. xrstor is refused.
var modeSetters = []x86asm.Op{
	x86asm.LDMXCSR, x86asm.VLDMXCSR, x86asm.FXRSTOR, x86asm.FXRSTOR64,
	x86asm.FLDCW, x86asm.FLDENV, x86asm.FRSTOR, x86asm.FNINIT, x86asm.FNSAVE, x86asm.FNSTENV,
	x86asm.STD, x86asm.POPF, x86asm.POPFQ,
}

func isTrap(inst x86asm.Inst) bool {
	isBreakpoint := inst.Op == x86asm.INT && inst.Args[0] == x86asm.Imm(3)
	return isBreakpoint || inst.Op == x86asm.UD1 || inst.Op == x86asm.UD2 || inst.Op == x86asm.HLT
}

func isWide(arg x86asm.Arg) bool {
	r, _ := arg.(x86asm.Reg)
	return x86asm.Y0 <= r && r <= x86asm.Y31 || x86asm.Z0 <= r && r <= x86asm.Z31
}
