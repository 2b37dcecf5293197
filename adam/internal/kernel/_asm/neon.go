package main

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// neon is the back end for arm64, which avo lacks, so it writes text.
//
// R0 is the first argument, R1 the index, R2 the stop, R3 the coefficients and R4
// the flags. R5 and R6 are scratch, and arrays have R7 and up.
type neon struct {
	text []byte

	// Of the function being written.
	f      *program
	double bool
}

func newNEON(target) backEnd {
	return &neon{text: []byte(header + "#include \"textflag.h\"\n")}
}

func (n *neon) source() ([]byte, error) { return n.text, nil }

func (n *neon) line(format string, args ...any) {
	n.text = fmt.Appendf(n.text, "\t"+format+"\n", args...)
}

func (n *neon) label(name string)                 { n.text = fmt.Appendf(n.text, "\n%s:\n", name) }
func (n *neon) word(e encoding, registers ...int) { n.line("%s", e.encode(n.double, registers...)) }

func (n *neon) begin(name, pointer string, frame, arguments int) {
	attributes := "NOSPLIT"
	if frame > 0 { // so large a frame needs the check of the stack
		attributes = "0"
	}
	n.text = fmt.Appendf(n.text, "\nTEXT ·%s(SB), %s, $%d-%d\n", name, attributes, frame, arguments)
	n.line("MOVD %s+0(FP), R0", pointer)
	n.line("MOVD lo+8(FP), R1")
	n.line("MOVD hi+16(FP), R2")
}

func (n *neon) enter(name string, f *program) {
	n.f = f
	n.double = f.double()
	if f.isMove {
		n.begin(name, "to", 0, 32)
		n.line("MOVD R0, R%d", base(moveTo))
		n.line("MOVD from+24(FP), R%d", base(moveFrom))
		return
	}
	n.begin(name, "a", f.frame(), 28)
	if f.frame() > 0 {
		n.line("MOVD $rings-%d(SP), R%d", f.frame()-63, base(ringM))
		n.line("AND $-64, R%d", base(ringM))
	}
	for _, r := range f.arrays() {
		n.line("MOVD %d(R0), R%d", arrayOffset(r), base(r))
	}
	n.line("MOVD %d(R0), R3", offsetOf[kernel.Args]("Coefs"))
	n.line("MOVWU flags+24(FP), R4")
}

// base is the register that has an array's address.
func base(r rule.Role) int { return 7 + int(r) }

// element returns the address of an element at or past the index.
func (n *neon) element(base, size, ahead int) string {
	n.line("ADD R1<<%d, R%d, R5", bits.TrailingZeros(uint(size)), base)
	return fmt.Sprintf("%d(R5)", ahead*size)
}

func (n *neon) control(in instr) {
	switch in.op {
	case opChoose:
		n.line("TSTW $%d, R4", in.imm)
		n.line("CSEL NE, R%d, R%d, R%d", base(in.among[0]), base(in.among[1]), base(chosen))
	case opOverFirst:
		n.line("ADD $%d, R1, R5", in.imm)
		n.line("CMP R2, R5")
		n.line("CSEL LT, R5, R2, R2")
	case opOverAllBut:
		n.line("MOVD lo+8(FP), R1")
		n.line("MOVD hi+16(FP), R2")
		n.line("SUB $%d, R2", in.imm)
		n.line("CMP R2, R1")
		n.line("BGE %s", in.note)
	case opOverRest:
		n.line("MOVD hi+16(FP), R2")
	case opRepeat:
		n.line("ADD $%d, R1", in.imm)
		n.line("CMP R2, R1")
		n.line("BLT %s", in.note)
	case opJumpIf:
		n.line("TBNZ $%d, R4, %s", bits.TrailingZeros64(in.imm), in.note)
	case opJumpUnless:
		n.line("TBZ $%d, R4, %s", bits.TrailingZeros64(in.imm), in.note)
	case opJump:
		n.line("B %s", in.note)
	case opLabel:
		n.label(in.note)
	case opReturn:
		n.line("RET")
	default:
		panic(in.op)
	}
}

var neonDirect = map[op]encoding{
	opAdd: fadd, opSub: fsub, opMul: fmul, opDiv: fdiv, opSqrt: fsqrt,
	opAnd: and, opOr: orr, opXor: eor, opAddInt: addInt, opMulHalves: mulHalves, opMinHigh: minInt,
	opWidenFloat16: fromFloat16,
}

func (n *neon) emit(p placed) {
	d, x, y, z := p.d, p.r[0], p.r[1], p.r[2]
	if e, ok := neonDirect[p.op]; ok {
		n.word(e, []int{d, x, y}[:1+len(p.args)]...)
		return
	}
	var at string
	if p.array >= ringM {
		n.line("ADD $%d, R1, R5", p.ahead)
		n.line("AND $%d, R5", n.f.ringMask())
		n.line("ADD R5<<2, R%d, R5", base(ringM))
		at = fmt.Sprintf("%d(R5)", int(p.array-ringM)*n.f.ringBytes())
	} else if p.size > 0 {
		at = n.element(base(p.array), p.size, p.ahead)
	}
	switch p.op {
	case opCopy:
		n.word(orr, d, x, x)
	case opAndNot:
		n.word(bic, d, y, x)
	case opMax: // fmax treats NaN and -0 otherwise
		n.word(fcmgt, d, x, y)
		n.word(bsl, d, x, y)
	case opMin:
		n.word(fcmgt, d, y, x)
		n.word(bsl, d, x, y)
	case opShiftLeft:
		n.line("VSHL $%d, V%d.S4, V%d.S4", p.imm, x, d)
	case opShiftRight:
		n.line("VUSHR $%d, V%d.S4, V%d.S4", p.imm, x, d)
	case opZeroIfBelow:
		n.word(fcmgt, d, y, x)
		n.word(bic, d, z, d)
	case opZeroIfNaN:
		n.word(fcmeq, d, x, y)
		n.word(and, d, z, d)
	case opZeroIfDifferent:
		n.word(cmeq, d, x, y)
		n.word(and, d, z, d)
	case opLoad, opLoadHigh, opLoadFloat16:
		n.load(p.op, p.size, at, d)
	case opStore, opStoreHigh, opStoreFloat16:
		if e, ok := neonNarrow[p.op]; ok {
			n.word(e, d, x)
			x = d
		}
		n.line("%s F%d, %s", neonMove(p.size), x, at)
	case opLoadSignedBytes:
		n.line("FMOVS %s, F%d", at, d)
		n.word(fromBytes, d, d)
	case opLoadSingle:
		n.line("FMOVD %s, F%d", at, d)
		n.word(lowToDouble, d, d)
	case opStoreSingle:
		n.word(toSingle, d, x)
		n.line("FMOVD F%d, %s", d, at)
	case opClear:
		n.word(eor, d, d, d)
		n.line("%s F%d, %s", neonMove(p.size), d, at)
	case opThroughFloat16:
		n.word(toFloat16, d, x)
		n.word(fromFloat16, d, d)
	case opFactor:
		n.line("ADD $%d, R3, R5", p.imm)
		n.line("VLD1R (R5), [V%d.%s] // %s", d, n.arrangement(), p.note)
	case opLiteral:
		n.broadcast(p.imm, d)
	case opCounter:
		n.line("MOVWU %d(R0), R6", offsetOf[kernel.Args]("Key"))
		n.line("MOVD $%#x, R5", kernel.NoiseStride)
		n.line("MADDW R5, R6, R1, R6")
		for lane := range 4 {
			n.line("VMOV R6, V%d.S[%d]", d, lane)
			n.line("ADDW R5, R6")
		}
	default:
		n.control(p.instr)
	}
}

var (
	neonWiden  = map[op]encoding{opLoadHigh: fromBFloat16, opLoadFloat16: fromFloat16}
	neonNarrow = map[op]encoding{opStoreHigh: toBFloat16, opStoreFloat16: toFloat16}
)

// neonMove is the instruction that loads and stores one vector's worth of elements of a size.
func neonMove(size int) string {
	if size == 2 {
		return "FMOVD"
	}
	return "FMOVQ"
}

func (n *neon) load(o op, size int, from string, d int) {
	n.line("%s %s, F%d", neonMove(size), from, d)
	if e, ok := neonWiden[o]; ok {
		n.word(e, d, d)
	}
}

func (n *neon) arrangement() string {
	if n.double {
		return "D2"
	}
	return "S4"
}

func (n *neon) broadcast(literal uint64, d int) {
	n.line("MOVD $%#x, R5", literal)
	n.line("VDUP R5, V%d.%s", d, n.arrangement())
}

// squares follows referenceSquares.
func (n *neon) squares(name string, load op, size int) {
	n.begin(name, "grad", 0, 32)
	n.double = true
	const sums = kernel.NormLanes / 2 // in the first registers
	const x, y, floor = sums, sums + 1, sums + 2
	for i := range sums {
		n.word(eor, i, i, i)
	}
	if size == 8 {
		n.broadcast(math.Float64bits(kernel.SquareFloor), floor)
	}
	n.label("loop")
	for i := range sums {
		switch {
		case size == 8:
			n.load(load, size, n.element(0, size, 2*i), y)
			n.word(fabs, y, y)
			n.emit(placed{instr: instr{op: opZeroIfBelow}, d: x, r: [3]int{y, floor, y}})
		case i%2 == 0:
			n.load(load, size, n.element(0, size, 2*i), y)
			n.word(lowToDouble, x, y)
		default:
			n.word(highToDouble, x, y)
		}
		n.word(fmul, x, x, x)
		n.word(fadd, i, i, x)
	}
	n.control(instr{op: opRepeat, imm: kernel.NormLanes, note: "loop"})
	for half := sums / 2; half > 0; half /= 2 {
		for i := range half {
			n.word(fadd, i, i, i+half)
		}
	}
	n.word(faddp, 0, 0)
	n.line("FMOVD F0, ret+24(FP)")
	n.line("RET")
}
