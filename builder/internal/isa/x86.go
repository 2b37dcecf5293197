package isa

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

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

func decodeAMD64(code []byte, offset int) (Instruction, bool) {
	if hasUnreadPrefix(code) {
		in, ok := decodeAMD64(code[1:], offset+1)
		in.Size++
		in.Text = addressPrefixes[code[0]] + " " + in.Text
		return in, ok
	}
	for _, plain := range plainInstructions {
		if bytes.HasPrefix(code, []byte(plain.code)) {
			return Instruction{Size: len(plain.code), Mnemonic: plain.mnemonic, Text: plain.mnemonic, Extensions: plain.extensions}, true
		}
	}
	allowUnaligned(code)
	readable, trueMnemonic := withStandIn(code)
	inst, err := read(readable)
	if err != nil || inst.Op == 0 || isMisread(code, inst) {
		return Instruction{}, false
	}
	in := Instruction{Size: inst.Len, Mnemonic: strings.ToLower(inst.Op.String()), Text: x86asm.IntelSyntax(inst, 0, nil)}
	if trueMnemonic != "" {
		in.Text = strings.Replace(in.Text, in.Mnemonic, trueMnemonic, 1)
		in.Mnemonic = trueMnemonic
	}
	in.Extensions = extensionsAMD64(form(inst), in.Mnemonic)
	in.Calls = inst.Op == x86asm.CALL
	if distance, ok := inst.Args[0].(x86asm.Rel); ok {
		in.Jumps = !in.Calls
		in.Target = offset + inst.Len + int(distance)
		in.Text = fmt.Sprintf("%s %#x", in.Mnemonic, in.Target)
	} else {
		in.Indirect = in.Calls || inst.Op == x86asm.JMP || inst.Op == x86asm.LCALL || inst.Op == x86asm.LJMP
	}
	if address, _ := inst.Args[1].(x86asm.Mem); inst.Op == x86asm.LEA && address.Base == x86asm.RIP {
		in.TakesAddress = true
		in.Target = offset + inst.Len + int(int32(address.Disp))
	}
	for _, arg := range inst.Args {
		if number, bits := generalAMD64(arg); bits > 0 {
			in.named |= 1 << number
		}
	}
	in.CallsSystem = inst.Op == x86asm.SYSCALL || inst.Op == x86asm.SYSENTER || inst.Op == x86asm.INT && !isTrap(inst)
	in.MakesFrame = inst.Op == x86asm.ENTER || inst.Op == x86asm.MOV && inst.Args[0] == x86asm.RBP && inst.Args[1] == x86asm.RSP
	in.Returns = inst.Op == x86asm.RET
	in.EndsPath = in.Returns || inst.Op == x86asm.JMP || isTrap(inst)
	in.effect = func(s *State) { stateAMD64{s}.run(inst) }
	in.SetsMode = slices.Contains(modeSetters, inst.Op)
	in.TakesFramePointer = takesRBP(inst)
	in.Wide = slices.ContainsFunc(inst.Args[:], isWide)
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
