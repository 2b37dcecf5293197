//go:build (linux || darwin) && !purego && !go1.28

#include "funcdata.h"
#include "go_asm.h"
#include "textflag.h"

DATA ·enterAddress(SB)/8, $·enter(SB)
GLOBL ·enterAddress(SB), NOPTR, $8
DATA ·callCAddress(SB)/8, $·callC(SB)
GLOBL ·callCAddress(SB), NOPTR, $8

// enter is a closure's code: Go calls it with arguments in registers, and the closure in DX.
// Its frame has the three arguments of hold, and then a goArgs.
TEXT ·enter(SB), NOSPLIT|WRAPPER, $224-0
	NO_LOCAL_POINTERS
	MOVQ DX, 0(SP)
	LEAQ 24(SP), DX
	MOVQ DX, 8(SP)
	MOVQ AX, 0(DX)
	MOVQ BX, 8(DX)
	MOVQ CX, 16(DX)
	MOVQ DI, 24(DX)
	MOVQ SI, 32(DX)
	MOVQ R8, 40(DX)
	MOVQ R9, 48(DX)
	MOVQ R10, 56(DX)
	MOVQ R11, 64(DX)
	MOVQ X0, 72(DX)
	MOVQ X1, 80(DX)
	MOVQ X2, 88(DX)
	MOVQ X3, 96(DX)
	MOVQ X4, 104(DX)
	MOVQ X5, 112(DX)
	MOVQ X6, 120(DX)
	MOVQ X7, 128(DX)
	MOVQ X8, 136(DX)
	MOVQ X9, 144(DX)
	MOVQ X10, 152(DX)
	MOVQ X11, 160(DX)
	MOVQ X12, 168(DX)
	MOVQ X13, 176(DX)
	MOVQ X14, 184(DX)
	LEAQ 16(BP), DX // above the frame pointer and the return address
	MOVQ DX, 16(SP)
	CALL ·hold(SB)
	MOVQ (24+goArgs_result)(SP), AX
	MOVQ AX, X0
	RET

// callC is called as a C function of a *cArgs, on the system's stack.
TEXT ·callC(SB), NOSPLIT|NOFRAME, $0-0
	PUSHQ BX
	ADJSP $(8*const_maxParams)
	MOVQ DI, BX
	XORL AX, AX

copy:
	MOVUPS (cArgs_words+8*(const_cIntegers+const_cFloats))(BX)(AX*8), X0
	MOVUPS X0, (SP)(AX*8)
	ADDL $2, AX
	CMPL AX, $const_maxParams
	JLT copy
	MOVQ (cArgs_words+0)(BX), DI
	MOVQ (cArgs_words+8)(BX), SI
	MOVQ (cArgs_words+16)(BX), DX
	MOVQ (cArgs_words+24)(BX), CX
	MOVQ (cArgs_words+32)(BX), R8
	MOVQ (cArgs_words+40)(BX), R9
	MOVQ (cArgs_words+48)(BX), X0
	MOVQ (cArgs_words+56)(BX), X1
	MOVQ (cArgs_words+64)(BX), X2
	MOVQ (cArgs_words+72)(BX), X3
	MOVQ (cArgs_words+80)(BX), X4
	MOVQ (cArgs_words+88)(BX), X5
	MOVQ (cArgs_words+96)(BX), X6
	MOVQ (cArgs_words+104)(BX), X7
	MOVQ cArgs_function(BX), AX
	CALL AX
	MOVQ AX, cArgs_rax(BX)
	MOVQ X0, cArgs_xmm0(BX)
	ADJSP $-(8*const_maxParams)
	POPQ BX
	RET
