package main

import (
	"fmt"
	"strings"
)

// An encoding is an arm64 vector instruction with its registers left out. Go's
// assembler lacks the floating-point ones, so all are written as words, with
// the text beside them; TestEncodings gives that text to llvm-mc.
type encoding struct {
	text string // with the destination first; T is 4s or 2d
	bits uint32 // for 4s
}

var (
	fadd  = encoding{"fadd v%d.T, v%d.T, v%d.T", 0x4e20d400}
	fsub  = encoding{"fsub v%d.T, v%d.T, v%d.T", 0x4ea0d400}
	fmul  = encoding{"fmul v%d.T, v%d.T, v%d.T", 0x6e20dc00}
	fdiv  = encoding{"fdiv v%d.T, v%d.T, v%d.T", 0x6e20fc00}
	fcmgt = encoding{"fcmgt v%d.T, v%d.T, v%d.T", 0x6ea0e400}
	fcmeq = encoding{"fcmeq v%d.T, v%d.T, v%d.T", 0x4e20e400}
	fsqrt = encoding{"fsqrt v%d.T, v%d.T", 0x6ea1f800}
	fabs  = encoding{"fabs v%d.T, v%d.T", 0x4ea0f800}
	faddp = encoding{"faddp d%d, v%d.2d", 0x7e70d800}

	and = encoding{"and v%d.16b, v%d.16b, v%d.16b", 0x4e201c00}
	bic = encoding{"bic v%d.16b, v%d.16b, v%d.16b", 0x4e601c00}
	orr = encoding{"orr v%d.16b, v%d.16b, v%d.16b", 0x4ea01c00}
	eor = encoding{"eor v%d.16b, v%d.16b, v%d.16b", 0x6e201c00}
	bsl = encoding{"bsl v%d.16b, v%d.16b, v%d.16b", 0x6e601c00}

	addInt    = encoding{"add v%d.4s, v%d.4s, v%d.4s", 0x4ea08400}
	minInt    = encoding{"smin v%d.4s, v%d.4s, v%d.4s", 0x4ea06c00}
	mulHalves = encoding{"mul v%d.8h, v%d.8h, v%d.8h", 0x4e609c00}
	cmeq      = encoding{"cmeq v%d.4s, v%d.4s, v%d.4s", 0x6ea08c00}

	fromBytes    = encoding{"sxtl v%d.8h, v%d.8b", 0x0f08a400}
	fromBFloat16 = encoding{"shll v%d.4s, v%d.4h, #16", 0x2e613800}
	toBFloat16   = encoding{"shrn v%d.4h, v%d.4s, #16", 0x0f108400}
	fromFloat16  = encoding{"fcvtl v%d.4s, v%d.4h", 0x0e217800}
	toFloat16    = encoding{"fcvtn v%d.4h, v%d.4s", 0x0e216800}
	toSingle     = encoding{"fcvtn v%d.2s, v%d.2d", 0x0e616800}
	lowToDouble  = encoding{"fcvtl v%d.2d, v%d.2s", 0x0e617800}
	highToDouble = encoding{"fcvtl2 v%d.2d, v%d.4s", 0x4e617800}
)

// encode returns the line of Go assembly for e on the given registers.
func (e encoding) encode(double bool, registers ...int) string {
	const sizeBit = 1 << 22
	word := e.bits
	arrangement := ".4s"
	if double && strings.Contains(e.text, ".T") {
		word |= sizeBit
		arrangement = ".2d"
	}
	numbers := make([]any, len(registers))
	for i, r := range registers {
		word |= uint32(r) << [...]int{0, 5, 16}[i] // Rd, Rn, Rm
		numbers[i] = r
	}
	return fmt.Sprintf("WORD $0x%08x // %s", word, fmt.Sprintf(strings.ReplaceAll(e.text, ".T", arrangement), numbers...))
}
