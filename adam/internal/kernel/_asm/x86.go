package main

import (
	"fmt"
	"go/types"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// x86 is what the amd64 back ends share: the frame of a function, its loop and
// its addresses.
type x86 struct {
	*build.Context
	literals map[uint64]Mem

	// Of the function being written.
	f           *program
	double      bool
	index, stop reg.Register
	args, coefs reg.Register
	flags       reg.Register
	bases       map[rule.Role]reg.Register
	ringPlaces  map[int]reg.Register // by how far ahead they are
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

// begin opens a function of a pointer, lo, hi and then more, and returns the pointer.
func (x *x86) begin(name string, pointer *types.Var, more []*types.Var, results ...*types.Var) reg.Register {
	params := types.NewTuple(append([]*types.Var{pointer, param("lo", types.Int), param("hi", types.Int)}, more...)...)
	x.Function(name)
	x.Attributes(attr.NOSPLIT)
	x.Signature(gotypes.NewSignature(nil, types.NewSignatureType(nil, nil, nil, params, types.NewTuple(results...), false)))
	x.index = x.Load(x.Param("lo"), x.GP64())
	x.stop = x.Load(x.Param("hi"), x.GP64())
	first := x.GP64()
	x.MOVQ(NewParamAddr(pointer.Name(), 0), first) // Load knows no unsafe.Pointer
	return first
}

func param(name string, kind types.BasicKind) *types.Var {
	return types.NewParam(0, nil, name, types.Typ[kind])
}

func (x *x86) field(name string) Mem { return Mem{Base: x.args, Disp: offsetOf[kernel.Args](name)} }

func (x *x86) enter(name string, f *program) {
	x.f = f
	x.double = f.double()
	x.bases = map[rule.Role]reg.Register{}
	x.ringPlaces = map[int]reg.Register{}
	if f.isMove {
		x.bases[moveTo] = x.begin(name, param("to", types.UnsafePointer), []*types.Var{param("from", types.UnsafePointer)})
		x.bases[moveFrom] = x.GP64()
		x.MOVQ(NewParamAddr("from", 24), x.bases[moveFrom])
		return
	}
	argsType := types.NewNamed(types.NewTypeName(0, nil, "Args", nil), types.NewStruct(nil, nil), nil)
	x.args = x.begin(name, types.NewParam(0, nil, "a", types.NewPointer(argsType)), []*types.Var{param("flags", types.Uint32)})
	x.coefs = x.GP64()
	x.flags = x.Load(x.Param("flags"), x.GP32())
	for _, r := range f.arrays() {
		x.bases[r] = x.GP64()
		x.MOVQ(Mem{Base: x.args, Disp: arrayOffset(r)}, x.bases[r])
	}
	x.MOVQ(x.field("Coefs"), x.coefs)
	if f.frame() > 0 {
		x.Attributes(0) // so large a frame needs the check of the stack
	}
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
	case opChoose:
		x.bases[chosen] = x.GP64()
		x.MOVQ(x.bases[in.among[1]], x.bases[chosen])
		x.TESTL(U32(in.imm), x.flags)
		x.CMOVQNE(x.bases[in.among[0]], x.bases[chosen])
	case opOverFirst:
		limit := x.GP64()
		x.LEAQ(Mem{Base: x.index, Disp: int(in.imm)}, limit)
		x.CMPQ(limit, x.stop)
		x.CMOVQLT(limit, x.stop)
		if x.f.frame() > 0 { // any earlier, this would take R15, which dynamic linking needs
			x.bases[ringM] = x.GP64()
			x.LEAQ(x.AllocLocal(x.f.frame()).Offset(63), x.bases[ringM])
			x.ANDQ(I8(-64), x.bases[ringM])
		}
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
	case opJumpUnless:
		x.TESTL(U32(in.imm), x.flags)
		x.JZ(label)
	case opJump:
		x.JMP(label)
	case opLabel:
		if in.note == steady { // where the linker happens to put the loop must not change its speed
			x.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []Op{U8(64)}})
		}
		x.Label(in.note)
	case opReturn:
		x.RET()
	default:
		panic(in.op)
	}
}

// element is the address that a load or a store works on.
func (x *x86) element(p placed) Mem {
	if p.array >= ringM {
		return Mem{Base: x.bases[ringM], Index: x.ringPlace(p), Scale: 4, Disp: int(p.array-ringM) * x.f.ringBytes()}
	}
	return Mem{Base: x.bases[p.array], Index: x.index, Scale: uint8(p.size), Disp: p.ahead * p.size}
}

// ringPlace returns the place of p's vector in the rings. Where all of a turn is sure to
// run, as in the steady loop of a kernel for one layout, it works each place out once.
func (x *x86) ringPlace(p placed) reg.Register {
	ahead := p.ahead & x.f.ringMask()
	isShared := p.hot && p.depth == 0 && len(x.f.layouts) == 1
	if place, known := x.ringPlaces[ahead]; known && isShared {
		return place
	}
	place := x.GP64()
	x.LEAQ(Mem{Base: x.index, Disp: ahead}, place)
	x.ANDQ(U32(x.f.ringMask()), place)
	if isShared {
		x.ringPlaces[ahead] = place
	}
	return place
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

// Predicates of CMPPS and its kin. The last two are true for a NaN.
const ordered, notLess, notLessOrEqual = U8(7), U8(5), U8(6)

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
