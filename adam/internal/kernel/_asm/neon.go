package main

import (
	"fmt"
	"math"

	"github.com/simdop/simdop/adam/internal/kernel"
)

// neon is the back end for arm64, which avo lacks, so it writes text.
//
// R0 is the first argument, R1 is lo, R2 counts the elements left, R3 is the
// coefficients, R4 the flags and R5 scratch. Buffers have R6 and up.
type neon struct {
	target
	text []byte

	// Of the function being written.
	double bool
	lanes  int
	bases  map[string]int
}

func newNEON(t target) backEnd {
	return &neon{target: t, text: []byte(header + "#include \"textflag.h\"\n")}
}

func (n *neon) source() ([]byte, error) { return n.text, nil }

func (n *neon) line(format string, args ...any) {
	n.text = fmt.Appendf(n.text, "\t"+format+"\n", args...)
}

func (n *neon) label(name string)                 { n.text = fmt.Appendf(n.text, "\n%s:\n", name) }
func (n *neon) word(e encoding, registers ...int) { n.line("%s", e.encode(n.double, registers...)) }

func (n *neon) begin(name, pointer string, frame int) {
	n.text = fmt.Appendf(n.text, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", name, frame)
	n.line("MOVD %s+0(FP), R0", pointer)
	n.line("MOVD lo+8(FP), R1")
	n.line("MOVD hi+16(FP), R2")
	n.line("SUB R1, R2")
}

// seek moves a pointer to element lo.
func (n *neon) seek(pointer int, t kernel.Type) {
	n.line("ADD R1<<%d, R%d", int(math.Log2(float64(t.Size()))), pointer)
}

// repeat runs body for each group of count elements.
func (n *neon) repeat(count int, body func()) {
	n.label("loop")
	body()
	n.line("SUBS $%d, R2", count)
	n.line("BGT loop")
}

func (n *neon) step(name string, f *program, l loop) {
	n.begin(name, "a", 24)
	n.double, n.lanes, n.bases = f.layout.Compute() == kernel.Float64, n.target.lanes(f.layout), map[string]int{}
	for i, b := range f.buffers() {
		n.bases[b.buffer] = 6 + i
		n.line("MOVD %d(R0), R%d // %s", offsetOf[kernel.Args](b.buffer), 6+i, b.buffer)
		n.seek(6+i, b.typ)
	}
	n.line("MOVD %d(R0), R3", offsetOf[kernel.Args]("Coefs"))
	if f.layout.Stochastic() {
		n.line("MOVWU %d(R0), R4", offsetOf[kernel.Args]("Key"))
		n.line("MOVD $%#x, R5", kernel.NoiseStride)
		n.line("MADDW R5, R4, R1, R4")
		for lane := range n.lanes {
			n.line("VMOV R4, V%d.S[%d]", counterRegister, lane)
			n.line("ADDW R5, R4")
		}
		n.broadcast(uint64(uint32(n.lanes)*kernel.NoiseStride), strideRegister)
	}
	n.line("MOVWU %d(R3), R4", offsetOf[kernel.Coefs]("Flags"))
	for _, p := range l.setup {
		n.emit(p)
	}
	n.repeat(n.lanes*n.vectors, func() {
		var skip string
		for _, p := range l.body {
			switch p.op {
			case opIf:
				skip = fmt.Sprint("skip", p.dst)
				n.line("TSTW $%d, R4", p.imm)
				n.line("BEQ %s", skip)
			case opEndIf:
				n.label(skip)
			default:
				n.emit(p)
			}
		}
		for _, b := range f.buffers() {
			n.line("ADD $%d, R%d", n.lanes*n.vectors*b.typ.Size(), n.bases[b.buffer])
		}
	})
	n.line("RET")
}

var neonDirect = map[op]encoding{
	opAdd: fadd, opSub: fsub, opMul: fmul, opDiv: fdiv, opSqrt: fsqrt,
	opAnd: and, opXor: eor, opAddInt: addInt, opMulInt: mulInt, opHigh16: ushr16,
}

func (n *neon) emit(p placed) {
	d, x, y, z := p.d, p.r[0], p.r[1], p.r[2]
	if e, ok := neonDirect[p.op]; ok {
		n.word(e, []int{d, x, y}[:1+len(p.args)]...)
		return
	}
	at := fmt.Sprintf("%d(R%d)", p.vector*n.lanes*p.typ.Size(), n.bases[p.buffer])
	switch p.op {
	case opMax: // fmax treats NaN and -0 otherwise
		n.word(fcmgt, d, x, y)
		n.word(bsl, d, x, y)
	case opZeroIfBelow:
		n.word(fcmgt, d, z, y)
		n.word(bic, d, x, d)
	case opZeroIfNaN:
		n.word(fcmeq, d, y, y)
		n.word(and, d, x, d)
	case opZeroIfDifferent:
		n.word(cmeq, d, y, z)
		n.word(and, d, x, d)
	case opMove:
		n.word(orr, d, x, x)
	case opLoad:
		n.load(p.typ, at, d)
	case opStore:
		if e, ok := neonNarrow[p.typ]; ok {
			n.word(e, d, x)
			x = d
		}
		n.line("%s F%d, %s", neonMove(p.typ), x, at)
	case opClear:
		n.word(eor, d, d, d)
		n.line("%s F%d, %s", neonMove(p.typ), d, at)
	case opThroughFloat16:
		n.word(toFloat16, d, x)
		n.word(fromFloat16, d, d)
	case opFactor:
		n.line("ADD $%d, R3, R5", p.imm)
		n.line("VLD1R (R5), [V%d.%s] // %s", d, n.arrangement(), p.note)
	case opLiteral:
		n.broadcast(p.imm, d)
	case opCounter:
		n.word(orr, d, counterRegister, counterRegister)
		n.word(addInt, counterRegister, counterRegister, strideRegister)
	default:
		panic(p.op)
	}
}

var (
	neonWiden  = map[kernel.Type]encoding{kernel.BFloat16: fromBFloat16, kernel.Float16: fromFloat16}
	neonNarrow = map[kernel.Type]encoding{kernel.BFloat16: toBFloat16, kernel.Float16: toFloat16}
)

// neonMove is the instruction that loads and stores one vector's worth of t.
func neonMove(t kernel.Type) string {
	if t.Size() == 2 {
		return "FMOVD"
	}
	return "FMOVQ"
}

func (n *neon) load(t kernel.Type, from string, d int) {
	n.line("%s %s, F%d", neonMove(t), from, d)
	if e, ok := neonWiden[t]; ok {
		n.word(e, d, d)
	}
}

func (n *neon) arrangement() string {
	if n.double {
		return "D2"
	}
	return "S4"
}

func (n *neon) broadcast(bits uint64, d int) {
	n.line("MOVD $%#x, R5", bits)
	n.line("VDUP R5, V%d.%s", d, n.arrangement())
}

// squares follows referenceSquares.
func (n *neon) squares(name string, t kernel.Type) {
	n.begin(name, "grad", 32)
	n.seek(0, t)
	n.double = true
	const sums = kernel.NormLanes / 2 // in the first registers
	const x, y, floor = sums, sums + 1, sums + 2
	for i := range sums {
		n.word(eor, i, i, i)
	}
	if t == kernel.Float64 {
		n.broadcast(math.Float64bits(kernel.SquareFloor), floor)
	}
	n.repeat(kernel.NormLanes, func() {
		for i := range sums {
			from := fmt.Sprintf("%d(R0)", 2*i*t.Size())
			switch {
			case t == kernel.Float64:
				n.load(t, from, y)
				n.word(fabs, y, y)
				n.emit(placed{instr: instr{op: opZeroIfBelow}, d: x, r: [3]int{y, y, floor}})
			case i%2 == 0:
				n.load(t, from, y)
				n.word(lowToDouble, x, y)
			default:
				n.word(highToDouble, x, y)
			}
			n.word(fmul, x, x, x)
			n.word(fadd, i, i, x)
		}
		n.line("ADD $%d, R0", kernel.NormLanes*t.Size())
	})
	for half := sums / 2; half > 0; half /= 2 {
		for i := range half {
			n.word(fadd, i, i, i+half)
		}
	}
	n.word(faddp, 0, 0)
	n.line("FMOVD F0, ret+24(FP)")
	n.line("RET")
}
