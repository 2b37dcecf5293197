package main

import . "github.com/mmcloughlin/avo/operand"

// sse is the back end for the scalar target on amd64: one element at a time, in
// the lowest lane, with nothing newer than SSE2. It also finishes the elements
// that the vector kernels leave over.
type sse struct{ x86 }

func newSSE(target) backEnd { return &sse{newX86()} }

func (s *sse) emit(p placed) {
	d, x, y, z := xmm(p.d), xmm(p.r[0]), xmm(p.r[1]), xmm(p.r[2])
	w := &s.x86
	move := byWidth(w, s.MOVSS, s.MOVSD)
	// An SSE instruction overwrites its first argument, so it works on a copy.
	onCopy := func(first Op, instruction func(second, d Op), second Op) {
		if first != Op(d) {
			s.MOVAPS(first, d)
		}
		instruction(second, d)
	}
	keepIf := func(compare func(second, d Op)) {
		onCopy(x, compare, y)
		s.ANDPS(z, d)
	}
	switch p.op {
	case opAdd:
		onCopy(x, byWidth(w, s.ADDSS, s.ADDSD), y)
	case opSub:
		onCopy(x, byWidth(w, s.SUBSS, s.SUBSD), y)
	case opMul:
		onCopy(x, byWidth(w, s.MULSS, s.MULSD), y)
	case opDiv:
		onCopy(x, byWidth(w, s.DIVSS, s.DIVSD), y)
	case opSqrt:
		onCopy(x, byWidth(w, s.SQRTSS, s.SQRTSD), d)
	case opMax:
		onCopy(x, byWidth(w, s.MAXSS, s.MAXSD), y)
	case opMin:
		onCopy(x, byWidth(w, s.MINSS, s.MINSD), y)
	case opZeroIfBelow:
		keepIf(func(y, d Op) { byWidth(w, s.CMPSS, s.CMPSD)(y, d, notLess) })
	case opZeroIfNaN:
		keepIf(func(y, d Op) { s.CMPSS(y, d, ordered) })
	case opZeroIfDifferent:
		keepIf(s.PCMPEQL)
	case opCopy:
		s.MOVAPS(x, d)
	case opAnd:
		onCopy(x, s.ANDPS, y)
	case opAndNot:
		onCopy(x, s.ANDNPS, y)
	case opOr:
		onCopy(x, s.ORPS, y)
	case opXor:
		onCopy(x, s.XORPS, y)
	case opAddInt:
		onCopy(x, s.PADDL, y)
	case opMulHalves:
		onCopy(x, s.PMULLW, y)
	case opMinHigh:
		onCopy(x, s.PMINSW, y)
	case opShiftLeft:
		onCopy(x, s.PSLLL, U8(p.imm))
	case opShiftRight:
		onCopy(x, s.PSRLL, U8(p.imm))
	case opLoad:
		move(s.element(p), d)
	case opLoadHigh:
		s.XORPS(d, d)
		s.PINSRW(U8(1), s.element(p), d)
	case opLoadByte:
		code := s.GP32()
		s.MOVBLZX(s.element(p), code)
		s.MOVD(code, d)
		s.PSLLL(U8(24), d)
	case opLoadSingle:
		s.XORPS(d, d) // or the conversion waits for the lanes that it keeps
		s.CVTSS2SD(s.element(p), d)
	case opStoreSingle:
		onCopy(x, s.CVTSD2SS, d)
		s.MOVSS(d, s.element(p))
	case opClear:
		s.XORPS(d, d)
		s.store(p, d)
	case opStore, opStoreHigh:
		s.store(p, x)
	case opFactor, opLiteral:
		move(s.constant(p), d)
	case opCounter:
		s.MOVQ(s.firstCounter(), d)
	default:
		s.control(p.instr)
	}
}

func (s *sse) store(p placed, x Op) {
	if p.size != 2 {
		byWidth(&s.x86, s.MOVSS, s.MOVSD)(x, s.element(p))
		return
	}
	upper := s.GP64()
	s.MOVQ(x, upper)
	s.SHRL(U8(16), upper.As32())
	s.MOVW(upper.As16(), s.element(p))
}
