package asm

// Go's code takes the floating-point mode for granted, and the mode belongs to a thread. So the call
// of a function that may set it locks its thread, and defers putting the mode back. That also
// holds after a fault, where a trampoline does not get control again. Other calls do none of this.

const amd64Mode = `
// The mode is MXCSR, with the x87's control word above it.
TEXT ·simdopGetMode(SB), NOSPLIT, $0-8
	MOVQ $0, ret+0(FP)
	LEAQ ret+0(FP), AX
	STMXCSR (AX)
	FSTCW 4(AX)
	RET

TEXT ·simdopSetMode(SB), NOSPLIT, $0-8
	CLD
	LEAQ mode+0(FP), AX
	LDMXCSR (AX)
	FCLEX // or FLDCW would raise an exception that C has unmasked
	FLDCW 4(AX)
	RET
`

const arm64Mode = `
TEXT ·simdopGetMode(SB), NOSPLIT, $0-8
	MRS FPCR, R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·simdopSetMode(SB), NOSPLIT, $0-8
	MOVD mode+0(FP), R0
	MSR R0, FPCR
	RET
`
