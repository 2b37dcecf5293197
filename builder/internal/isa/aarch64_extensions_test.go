package isa

import (
	"cmp"
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"testing"
)

func TestExtensionsOfARM64(t *testing.T) {
	t.Parallel()
	// The assembler has one name for each of these pairs.
	spellings := map[string]string{"pmull": "aes", "sha1": "sha2", "sha512": "sha3", "crc32": "crc", "rdm": "rdma"}
	authority{
		triple:  "aarch64-linux-gnu",
		objdump: []string{"-m", "aarch64"},
		set:     ARM64,
		padding: binary.LittleEndian.AppendUint32(nil, 0xd503_201f),
		stride:  4,
		arch: func(extensions []string, all bool) string {
			if all {
				return ".arch armv9-a+crypto+sha3+sm4+i8mm+bf16+fp16fml+memtag+mops+sme"
			}
			if len(extensions) == 0 {
				return ".arch armv8-a"
			}
			// It takes some of them only from this version on.
			directives := ".arch armv8.2-a+nolse+nordma+nocrc"
			for _, name := range extensions {
				directives += "; .arch_extension " + cmp.Or(spellings[name], name)
			}
			return directives
		},
		forEachEncoding: forEachEncodingARM64,
		implied:         func(string, []string) bool { return false },
		exempt:          regexp.MustCompile(`^adrp`), // its text depends on where it is
		invalid: func(s sample) bool {
			return regexp.MustCompile(`^(ldar[bh]?|ldpsw|adds?|subs?|ands?|orr|eor) [wx]2`).MatchString(s.Text)
		},
		detected: slices.Collect(maps.Keys(listed[arm])),
		mayBeDetected: func(code []byte) bool {
			word := binary.LittleEndian.Uint32(code)
			return !isSVE(word) && !isSystem(word)
		},
		// The first two come with Armv8.1, and x/sys/cpu does not report them.
		unwanted: regexp.MustCompile(`^(ldlar|stllr|hvc|msr|udf|\.inst)`),
	}.check(t, 20_000)
}

// forEachEncodingARM64 tries every value of the bits that choose an instruction. Bits 20 to 16
// are most often a register, and get the values that are an opcode somewhere.
func forEachEncodingARM64(try func(code []byte, kind string)) {
	const registers = 4<<5 | 2
	for high := range uint32(1 << 11) {
		for _, middle := range []uint32{0, 1, 6, 8, 16, 17, 24, 25, 31} {
			for low := range uint32(1 << 6) {
				word := high<<21 | middle<<16 | low<<10
				try(words(word|registers), string(words(word&^(31<<16))))
			}
		}
	}
	const system = 0xd500_0000
	for operands := range uint32(1 << 17) {
		word := system | operands<<5 | 31
		try(words(word), string(words(word)))
	}
}
