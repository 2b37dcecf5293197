package main

import (
	"fmt"
	"go/types"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/simdop/simdop/adam/internal/kernel"
)

// x86 is what the amd64 back ends share: the frame of a function, its loop and
// its addresses.
type x86 struct {
	*build.Context
	literals map[uint64]Mem

	// Of the function being written.
	double      bool
	index, stop reg.Register
	args, coefs reg.Register
	flags       reg.Register
	bases       map[string]reg.Register
}

func newX86() x86 {
	x := x86{Context: build.NewContext(), literals: map[uint64]Mem{}}
	x.ConstraintExpr("!purego")
	return x
}

func (x *x86) source() ([]byte, error) {
	file, err := x.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	return printer.NewGoAsm(printer.Config{Argv: []string{command}}).Print(file)
}

// begin opens a function of a pointer, lo and hi, and returns the pointer.
func (x *x86) begin(name, pointerName string, pointer types.Type, results ...*types.Var) reg.Register {
	params := types.NewTuple(
		types.NewParam(0, nil, pointerName, pointer),
		types.NewParam(0, nil, "lo", types.Typ[types.Int]),
		types.NewParam(0, nil, "hi", types.Typ[types.Int]))
	x.Function(name)
	x.Attributes(attr.NOSPLIT)
	x.Signature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, params, types.NewTuple(results...), false)))
	x.index, x.stop = x.Load(x.Param("lo"), x.GP64()), x.Load(x.Param("hi"), x.GP64())
	first := x.GP64()
	x.MOVQ(NewParamAddr(pointerName, 0), first) // Load knows no unsafe.Pointer
	return first
}

func (x *x86) field(name string) Mem { return Mem{Base: x.args, Disp: offsetOf[kernel.Args](name)} }

func (x *x86) enter(name string, f *program) {
	argsType := types.NewNamed(types.NewTypeName(0, nil, "Args", nil), types.NewStruct(nil, nil), nil)
	x.args = x.begin(name, "a", types.NewPointer(argsType))
	x.double = f.layout.Compute() == kernel.Float64
	x.coefs, x.flags, x.bases = x.GP64(), x.GP32(), map[string]reg.Register{divisor: x.GP64()}
	for _, b := range f.buffers() {
		x.bases[b] = x.GP64()
		x.MOVQ(x.field(b), x.bases[b])
	}
	x.MOVQ(x.field("Coefs"), x.coefs)
	x.MOVL(Mem{Base: x.coefs, Disp: offsetOf[kernel.Coefs]("Flags")}, x.flags)
	x.MOVQ(x.bases["V"], x.bases[divisor])
	x.TESTL(U32(kernel.AMSGrad), x.flags)
	x.CMOVQNE(x.bases["VMax"], x.bases[divisor])
}

// firstCounter returns the noise counter of element lo.
func (x *x86) firstCounter() reg.GPVirtual {
	counter := x.GP64()
	x.MOVL(U32(kernel.NoiseStride), counter.As32())
	x.IMULQ(x.index, counter)
	x.ADDL(x.field("Key"), counter.As32())
	return counter
}

func (x *x86) control(in instr) {
	label := LabelRef(in.note)
	switch in.op {
	case opOverFirst:
		limit := x.GP64()
		x.LEAQ(Mem{Base: x.index, Disp: int(in.imm)}, limit)
		x.CMPQ(limit, x.stop)
		x.CMOVQLT(limit, x.stop)
	case opOverAllBut:
		x.Load(x.Param("lo"), x.index)
		x.Load(x.Param("hi"), x.stop)
		x.SUBQ(U32(in.imm), x.stop)
		x.CMPQ(x.index, x.stop)
		x.JGE(label)
	case opOverRest:
		x.Load(x.Param("hi"), x.stop)
	case opRepeat:
		x.ADDQ(U8(in.imm), x.index)
		x.CMPQ(x.index, x.stop)
		x.JLT(label)
	case opJumpIf:
		x.TESTL(U32(in.imm), x.flags)
		x.JNZ(label)
	case opJump:
		x.JMP(label)
	case opLabel:
		x.Label(in.note)
	case opReturn:
		x.RET()
	default:
		panic(in.op)
	}
}

// element is the address that a load or a store works on.
func (x *x86) element(p placed) Mem {
	size := p.typ.Size()
	return Mem{Base: x.bases[p.buffer], Index: x.index, Scale: uint8(size), Disp: p.ahead * size}
}

// constant is the address of a factor or a literal.
func (x *x86) constant(p placed) Mem {
	if p.op == opFactor {
		return Mem{Base: x.coefs, Disp: int(p.imm)}
	}
	return x.literal(p.imm)
}

func (x *x86) literal(bits uint64) Mem {
	if _, ok := x.literals[bits]; !ok {
		x.literals[bits] = x.readOnly(fmt.Sprintf("x%x", bits))
		x.AppendDatum(U64(bits))
	}
	return x.literals[bits]
}

func (x *x86) readOnly(name string) Mem {
	m := x.StaticGlobal(name)
	x.DataAttributes(attr.RODATA | attr.NOPTR)
	return m
}

// Predicates of CMPPS and its kin. The second is true for a NaN.
const ordered, notLess = U8(7), U8(5)

// byWidth picks the float32 or the float64 form of an instruction.
func byWidth[F any](x *x86, single, double F) F {
	if x.double {
		return double
	}
	return single
}

func xmm(i int) reg.Physical { return reg.Vector.Lookup(reg.Index(i), reg.S128) }
func ymm(i int) reg.Physical { return reg.Vector.Lookup(reg.Index(i), reg.S256) }
func zmm(i int) reg.Physical { return reg.Vector.Lookup(reg.Index(i), reg.S512) }
