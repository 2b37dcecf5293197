package isa

import (
	"slices"
	"strings"
)

// A newerARM64 is a family of instructions that arm64asm cannot read.
type newerARM64 struct {
	bits                string // 31 to 10, as Arm's manual draws them; the rest are registers
	mnemonic, extension string
}

// newerInstructions are held to the GNU assembler by a test, as is extensionsARM64.
var newerInstructions = []newerARM64{
	{"xx001000 1x1xxxxx x11111", "cas", "lse"},
	{"0x001000 0x1xxxxx x11111", "casp", "lse"},
	{"xx111000 xx1xxxxx 0xxx00", "ld<op>", "lse"},
	{"xx111000 xx1xxxxx 100000", "swp", "lse"},
	{"xx111000 10111111 110000", "ldapr", "rcpc"},

	{"0x101110 010xxxxx 1000x1", "sqrdml<op>h", "rdm"},
	{"0x101110 100xxxxx 1000x1", "sqrdml<op>h", "rdm"},
	{"01111110 010xxxxx 1000x1", "sqrdml<op>h", "rdm"},
	{"01111110 100xxxxx 1000x1", "sqrdml<op>h", "rdm"},
	{"0x101111 01xxxxxx 11x1x0", "sqrdml<op>h", "rdm"},
	{"0x101111 10xxxxxx 11x1x0", "sqrdml<op>h", "rdm"},
	{"01111111 01xxxxxx 11x1x0", "sqrdml<op>h", "rdm"},
	{"01111111 10xxxxxx 11x1x0", "sqrdml<op>h", "rdm"},

	{"0x001110 100xxxxx 100101", "sdot", "dotprod"},
	{"0x101110 100xxxxx 100101", "udot", "dotprod"},
	{"0x001111 10xxxxxx 1110x0", "sdot", "dotprod"},
	{"0x101111 10xxxxxx 1110x0", "udot", "dotprod"},

	{"0x001110 100xxxxx 100111", "usdot", "i8mm"},
	{"0x001111 10xxxxxx 1111x0", "usdot", "i8mm"},
	{"0x001111 00xxxxxx 1111x0", "sudot", "i8mm"},
	{"01001110 100xxxxx 101001", "smmla", "i8mm"},
	{"01101110 100xxxxx 101001", "ummla", "i8mm"},
	{"01001110 100xxxxx 101011", "usmmla", "i8mm"},

	{"11001110 000xxxxx 0xxxxx", "eor3", "sha3"},
	{"11001110 001xxxxx 0xxxxx", "bcax", "sha3"},
	{"11001110 011xxxxx 100011", "rax1", "sha3"},
	{"11001110 100xxxxx xxxxxx", "xar", "sha3"},

	{"11001110 011xxxxx 100000", "sha512h", "sha512"},
	{"11001110 011xxxxx 100001", "sha512h2", "sha512"},
	{"11001110 011xxxxx 100010", "sha512su1", "sha512"},
	{"11001110 11000000 100000", "sha512su0", "sha512"},
}

func findNewerARM64(word uint32) (newerARM64, bool) {
	for _, newer := range newerInstructions {
		if hasBits(word, newer.bits) {
			return newer, true
		}
	}
	return newerARM64{}, false
}

// hasBits reports whether word starts with the given bits. An x stands for either.
func hasBits(word uint32, bits string) bool {
	for i := range len(bits) {
		if bits[i] == ' ' {
			continue
		}
		if bits[i] != 'x' && bits[i] != '0'+byte(word>>31) {
			return false
		}
		word <<= 1
	}
	return true
}

// userRegisters are the system registers that a program may use on any CPU, as bits 19 to 5 of
// mrs and msr name them: NZCV, FPCR, FPSR, TPIDR_EL0, DCZID_EL0, CNTFRQ_EL0 and CNTVCT_EL0.
var userRegisters = []uint32{0x5a10, 0x5a20, 0x5a21, 0x5e82, 0x5807, 0x5f00, 0x5f02}

// extensionsARM64 returns what an instruction that arm64asm has read needs.
func extensionsARM64(word uint32, mnemonic string) []string {
	switch {
	case strings.HasPrefix(mnemonic, "aes") && !isSVE(word):
		return []string{"aes"}
	case strings.HasPrefix(mnemonic, "sha1"):
		return []string{"sha1"}
	case strings.HasPrefix(mnemonic, "sha256"):
		return []string{"sha2"}
	case strings.HasPrefix(mnemonic, "crc32"):
		return []string{"crc32"}
	case hasBits(word, "0x001110 111xxxxx 111000"): // pmull of 64-bit lanes
		return []string{"pmull"}
	case isSVE(word) || isSystem(word):
		return []string{Undetectable}
	}
	return nil
}

// isSVE takes in SME. No test at run time would do for these, since the length of
// their vectors, and so the size of a frame, differs by CPU.
func isSVE(word uint32) bool { return hasBits(word, "xxx0010") || hasBits(word, "1xx0000") }

// isSystem is true of the instructions for caches and system registers, each of which may have an extension of its own.
func isSystem(word uint32) bool {
	isHintOrBarrier := hasBits(word, "11010101 00000011 001x")
	isUserRegister := hasBits(word, "11010101 00x1") && slices.Contains(userRegisters, word>>5&0x7fff)
	return hasBits(word, "11010101 00") && !isHintOrBarrier && !isUserRegister
}
