package isa

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestExtensionsOfAMD64(t *testing.T) {
	t.Parallel()
	spellings := map[string]string{
		"bmi1": "bmi", "rdrand": "rdrnd", "avxvnni": "avx_vnni", "avxvnniint8": "avx_vnni_int8", "avxifma": "avx_ifma",
		"avx512vbmi2": "avx512_vbmi2", "avx512vnni": "avx512_vnni", "avx512bitalg": "avx512_bitalg", "avx512vpopcntdq": "avx512_vpopcntdq",
		"avx512bf16": "avx512_bf16", "avx512vp2intersect": "avx512_vp2intersect",
	}
	var detected []string
	for _, rule := range rulesAMD64 {
		if rule.extensions != Undetectable && rule.extensions != "sahf" { // for which the assembler has no name
			detected = append(detected, strings.Fields(rule.extensions)...)
		}
	}
	authority{
		triple:  "x86_64-linux-gnu",
		objdump: []string{"-m", "i386:x86-64"},
		set:     AMD64,
		padding: []byte{0x90},
		stride:  16,
		arch: func(extensions []string, all bool) string {
			if all {
				return ""
			}
			// The assembler's generic64 leaves out these, which the architecture has.
			directives := ".arch generic64; .arch .clflush; .arch .syscall"
			for _, name := range extensions {
				directives += "; .arch ." + cmp.Or(spellings[name], name)
			}
			return directives
		},
		forEachEncoding: forEachEncodingAMD64,
		implied: func(extension string, others []string) bool {
			// We ask for these beside a wider form, which no CPU has without them.
			base := slices.Contains([]string{"avx", "aes", "pclmul"}, extension) && len(others) > 0
			narrow := len(others) == 1 && others[0] == "avx"
			return strings.Contains(avx512, extension) && strings.HasPrefix(extension, "avx512") || base && !narrow
		},
		exempt: regexp.MustCompile(strings.Join([]string{
			`\b(endbr64|pause)\b`, // older CPUs run these as nops
			`\b[ls]ahf\b`,         // the assembler counts them in the baseline, and the first CPUs lack them
			`\bfisttp`,            // the assembler has no way to allow it with SSE3 alone
			`\bpextrw .*,%e`,      // it has two encodings, and the assembler takes the older
			`%(cr|db)\d|rex.W$`,   // objdump reads a needless prefix or operand in another way
		}, "|")),
		invalid: func(s sample) bool {
			isLegacy := !slices.Contains([]byte{vex2, vex3, evex}, s.code[0])
			namesRegisterTwice := strings.Contains(s.assembly, "/(bad)") // in a gather
			cannotRound := strings.Contains(s.assembly, "-bad}")
			return isLegacy || namesRegisterTwice || cannotRound
		},
		detected: detected,
		mayBeDetected: func(code []byte) bool {
			hasOtherMap := (code[0] == vex3 || code[0] == evex) && (code[1]&7 == 0 || code[1]&7 > 3)
			return !hasOtherMap
		},
		// Some come with an extension that we take only a part of. No compiler emits the others, or a needless prefix.
		unwanted: regexp.MustCompile(`^(monitor|mwait|xsave|xrstor|xsetbv|nop|ud[01]|data16|rex)|bad`),
	}.check(t, 5000)
}

// spareBytes end each encoding, for an operand to take.
const spareBytes = 9

// forEachEncodingAMD64 tries each opcode of each map, with each prefix, width and kind of operand.
func forEachEncodingAMD64(try func(code []byte, kind string)) {
	code := make([]byte, 0, 32)
	withOperands := func(everyRegister bool, head ...byte) {
		for opcode := range 256 {
			for modRM := range 256 {
				isMemory := modRM&0xc7 == 0x04 // with a byte for base and index
				isRegister := modRM >= 0xc0 && (everyRegister || modRM&7 == 2)
				if !isMemory && !isRegister {
					continue
				}
				code = append(code[:0], head...)
				code = append(code, byte(opcode), byte(modRM), 0x30, 1, 2, 3, 4, 5, 6, 7, 8, 9)
				kind := append(slices.Clone(head), byte(opcode), byte(modRM>>6))
				if slices.Contains([]int{0x01, 0x0d, 0x18, 0x1c, 0x1e, 0xae, 0xc7, 0x71, 0x72, 0x73, 0x90, 0x91, 0x92, 0x93}, opcode) {
					kind = append(kind, byte(modRM)) // these hold many instructions, or are gathers
				}
				try(code, string(kind))
			}
		}
	}
	for _, prefix := range []string{"", "\x66", "\xf2", "\xf3", "\x66\xf2", "\x66\xf3"} {
		for _, rex := range []string{"", "\x48"} {
			for _, escape := range []string{"", "\x0f", "\x0f\x38", "\x0f\x3a"} {
				withOperands(len(escape) < 2, []byte(prefix+rex+escape)...)
			}
		}
	}
	const noSecondSource = 0x78
	for prefix := range byte(4) {
		for length := range byte(2) {
			withOperands(false, vex2, 0x80|noSecondSource|length<<2|prefix)
		}
		for width := range byte(2) {
			for opcodeMap := range byte(8) {
				for length := range byte(2) {
					withOperands(false, vex3, 0xe0|opcodeMap, width<<7|noSecondSource|length<<2|prefix)
				}
				for length := range byte(3) {
					for mask := range byte(2) {
						withOperands(false, evex, 0xf0|opcodeMap, width<<7|noSecondSource|4|prefix, length<<5|8|mask)
					}
					const broadcastsOrRounds = 0x10
					if 1 <= opcodeMap && opcodeMap <= 3 {
						withOperands(false, evex, 0xf0|opcodeMap, width<<7|noSecondSource|4|prefix, length<<5|broadcastsOrRounds|8)
					}
				}
			}
		}
	}
}
