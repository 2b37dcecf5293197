package main

import (
	"fmt"
	"go/types"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/simdop/simdop/adam/internal/kernel"
)

// avx is the back end for AVX2 and for AVX-512, which differ in the width of a
// register, in where a comparison goes, and in narrowing.
type avx struct {
	x86
	target
	is512          bool
	full, half     func(int) reg.Physical
	laneNoise      Mem            // i*NoiseStride in lane i
	spread, gather Mem            // shuffles: 16-bit numbers to the lanes' upper halves, and back
	vectors        map[uint64]Mem // literals, in every lane
}

func newAVX(t target) backEnd {
	a := &avx{x86: newX86(), target: t, is512: t.vectorBytes == 64, full: ymm, half: xmm, vectors: map[uint64]Mem{}}
	if a.is512 {
		a.full, a.half = zmm, ymm
	}
	a.laneNoise = a.readOnly("laneNoise")
	for i := range uint32(t.vectorBytes / 4) {
		a.AppendDatum(U32(i * kernel.NoiseStride))
	}
	if a.is512 {
		a.spread = a.readOnlyWords("spread", func(i int) int { return i / 2 })
		a.gather = a.readOnlyWords("gather", func(i int) int { return 2*i%32 + 1 })
	} else {
		// A byte with its top bit set stands for zero.
		a.spread = a.table("spread", 0x0302_8080_0100_8080, 0x0706_8080_0504_8080, 0x0b0a_8080_0908_8080, 0x0f0e_8080_0d0c_8080)
		a.gather = a.table("gather", slices.Repeat([]uint64{0x0f0e_0b0a_0706_0302}, 4)...)
	}
	return a
}

func (a *avx) table(name string, words ...uint64) Mem {
	m := a.readOnly(name)
	for _, w := range words {
		a.AppendDatum(U64(w))
	}
	return m
}

// readOnlyWords returns the address of a vector of 16-bit numbers.
func (a *avx) readOnlyWords(name string, word func(i int) int) Mem {
	m := a.readOnly(name)
	for i := range a.vectorBytes / 2 {
		a.AppendDatum(U16(word(i)))
	}
	return m
}

// Under AVX-512 the shuffles stay in these registers, and the mask of the upper halves in K2.
const spreadRegister, gatherRegister = 30, 31

func (a *avx) enter(name string, f *program) {
	a.x86.enter(name, f)
	shuffles := func(in instr) bool { return in.op == opLoadHigh || in.op == opStoreHigh }
	if a.is512 && slices.ContainsFunc(f.code, shuffles) {
		a.VMOVUPS(a.spread, zmm(spreadRegister))
		a.VMOVUPS(a.gather, zmm(gatherRegister))
		a.KMOVD(a.literal(0xaaaa_aaaa), reg.K2)
	}
}

// vector returns the address of a literal in every lane.
func (a *avx) vector(bits uint64) Mem {
	if !a.double {
		bits |= bits << 32
	}
	if _, ok := a.vectors[bits]; !ok {
		a.vectors[bits] = a.table(fmt.Sprintf("v%x", bits), slices.Repeat([]uint64{bits}, a.vectorBytes/8)...)
	}
	return a.vectors[bits]
}

const roundToEven = U8(0) // of VCVTPS2PH, whatever MXCSR says

// Go's operand order is Intel's reversed: VSUBPS y, x, d is d = x - y.
func (a *avx) emit(p placed) {
	d, x, y, z := a.full(p.d), a.full(p.r[0]), Op(a.full(p.r[1])), a.full(p.r[2])
	if p.folded != nil {
		y = a.vector(p.folded.imm)
	}
	w := &a.x86
	switch p.op {
	case opAdd:
		byWidth(w, a.VADDPS, a.VADDPD)(y, x, d)
	case opSub:
		byWidth(w, a.VSUBPS, a.VSUBPD)(y, x, d)
	case opMul:
		byWidth(w, a.VMULPS, a.VMULPD)(y, x, d)
	case opMulLoaded:
		byWidth(w, a.VMULPS, a.VMULPD)(a.element(p), x, d)
	case opMask:
		byWidth(w, a.VCMPPS, a.VCMPPD)(notLess, y, x, reg.K1)
	case opMulMasked:
		byWidth(w, a.VMULPS_Z, a.VMULPD_Z)(y, x, reg.K1, d)
	case opDiv:
		byWidth(w, a.VDIVPS, a.VDIVPD)(y, x, d)
	case opSqrt:
		byWidth(w, a.VSQRTPS, a.VSQRTPD)(x, d)
	case opMax:
		byWidth(w, a.VMAXPS, a.VMAXPD)(y, x, d)
	case opMin:
		byWidth(w, a.VMINPS, a.VMINPD)(y, x, d)
	case opZeroIfBelow:
		a.keepIf(z, d, func(mask Op) { byWidth(w, a.VCMPPS, a.VCMPPD)(notLess, y, x, mask) })
	case opZeroIfNaN:
		a.keepIf(z, d, func(mask Op) { a.VCMPPS(ordered, y, x, mask) })
	case opZeroIfDifferent:
		a.keepIf(z, d, func(mask Op) { a.VPCMPEQD(y, x, mask) })
	case opCopy:
		a.VMOVAPS(x, d)
	case opAnd:
		a.VANDPS(y, x, d)
	case opAndNot:
		a.VANDNPS(y, x, d)
	case opOr:
		a.VORPS(y, x, d)
	case opXor:
		a.VXORPS(y, x, d)
	case opAddInt:
		a.VPADDD(y, x, d)
	case opJoinHalves:
		a.VPBLENDW(U8(0b1010_1010), y, x, d)
	case opMulHalves:
		a.VPMULLW(y, x, d)
	case opMinHigh:
		a.VPMINSD(y, x, d)
	case opMulAdd:
		a.copy(x, d)
		a.VFMADD132PS(y, z, d)
	case opTernary:
		a.copy(x, d)
		a.VPTERNLOGD(U8(p.imm), z, y, d)
	case opShiftUnlessBelow:
		a.VCMPPS(notLess, y, x, reg.K1)
		a.VPSLLD_Z(U8(p.imm), z, reg.K1, d)
	case opJumpIfAbove: // through a general register, which leaves the vector units freer than a test would
		lanes := a.GP32()
		if a.is512 {
			a.VCMPPS(notLessOrEqual, y, x, reg.K1)
			a.KMOVW(reg.K1, lanes)
		} else {
			a.VCMPPS(notLessOrEqual, y, x, d)
			a.VMOVMSKPS(d, lanes)
		}
		a.TESTL(lanes, lanes)
		a.JNZ(LabelRef(p.note))
	case opShiftLeft:
		a.VPSLLD(U8(p.imm), x, d)
	case opShiftRight:
		a.VPSRLD(U8(p.imm), x, d)
	case opLoad, opLoadHigh, opLoadFloat16:
		a.load(p.op, a.element(p), d)
	case opLoadSignedBytes:
		a.VPMOVSXBW(a.element(p), a.half(p.d))
	case opWidenFloat16:
		a.VCVTPH2PS(a.half(p.r[0]), d)
	case opStore:
		a.store(x, p)
	case opFence:
		a.SFENCE()
	case opLoadSingle:
		a.VCVTPS2PD(a.element(p), d)
	case opStoreSingle:
		if a.is512 {
			a.VCVTPD2PS(x, a.half(p.d))
		} else {
			a.VCVTPD2PSY(x, a.half(p.d))
		}
		a.VMOVUPS(a.half(p.d), a.element(p))
	case opStoreHigh:
		a.storeHigh(p)
	case opStoreFloat16:
		a.storeFloat16(p)
	case opPrefetch:
		a.PREFETCHT0(a.element(p))
	case opClear:
		a.VXORPS(d, d, d)
		if p.size == 2 {
			d = a.half(p.d)
		}
		a.VMOVUPS(d, a.element(p))
	case opThroughFloat16:
		a.VCVTPS2PH(roundToEven, x, a.half(p.d))
		a.VCVTPH2PS(a.half(p.d), d)
	case opFactor, opLiteral:
		byWidth(w, a.VBROADCASTSS, a.VBROADCASTSD)(a.constant(p), d)
	case opCounter:
		a.VMOVD(a.firstCounter().As32(), xmm(p.d))
		a.VPBROADCASTD(xmm(p.d), d)
		a.VPADDD(a.laneNoise, d, d)
		if a.f.interleaved { // its lanes are two elements apart
			a.VPADDD(a.laneNoise, d, d)
		}
	case opReturn:
		a.VZEROUPPER()
		a.RET()
	default:
		a.control(p.instr)
	}
}

// copy readies d for an instruction that overwrites its first argument.
func (a *avx) copy(x, d Op) {
	if x != d {
		a.VMOVAPS(x, d)
	}
}

// keepIf sets d to x where compare holds, and to 0 elsewhere.
func (a *avx) keepIf(x, d Op, compare func(mask Op)) {
	if a.is512 {
		compare(reg.K1)
		byWidth(&a.x86, a.VMOVAPS_Z, a.VMOVAPD_Z)(x, reg.K1, d)
	} else {
		compare(d)
		a.VANDPS(x, d, d)
	}
}

func (a *avx) load(o op, from Mem, d Op) {
	switch {
	case o == opLoadHigh && d.(reg.Register).Size() == 32 && !a.is512:
		a.VBROADCASTI128(from, d)
		a.VPSHUFB(a.spread, d, d)
	case o == opLoadHigh && d.(reg.Register).Size() == 64:
		index := int(d.(reg.Physical).PhysicalIndex())
		a.VMOVUPS(from, ymm(index))
		a.VPERMW_Z(d, zmm(spreadRegister), reg.K2, d)
	case o == opLoadHigh:
		a.VPMOVZXWD(from, d)
		a.VPSLLD(U8(16), d, d)
	case o == opLoadFloat16:
		a.VCVTPH2PS(from, d)
	default:
		a.VMOVUPS(from, d)
	}
}

func (a *avx) store(x Op, p placed) {
	if a.f.streams {
		a.VMOVNTPS(x, a.element(p))
	} else {
		a.VMOVUPS(x, a.element(p))
	}
}

func (a *avx) storeFloat16(p placed) {
	if a.f.streams {
		a.VCVTPS2PH(roundToEven, a.full(p.r[0]), a.half(p.d))
		a.store(a.half(p.d), p)
	} else {
		a.VCVTPS2PH(roundToEven, a.full(p.r[0]), a.element(p))
	}
}

func (a *avx) storeHigh(p placed) {
	scratch := a.full(p.d)
	if a.is512 {
		a.VPERMW(a.full(p.r[0]), zmm(gatherRegister), scratch)
	} else {
		a.VPSHUFB(a.gather, a.full(p.r[0]), scratch) // within each 128 bits
		a.VPERMQ(U8(0b10_00), scratch, scratch)
	}
	a.store(a.half(p.d), p)
}

// squares follows referenceSquares.
func (a *avx) squares(name string, load op, size int) {
	grad := a.begin(name, param("grad", types.UnsafePointer), nil, param("", types.Float64))
	a.double = true
	lanes := a.vectorBytes / 8
	sums := kernel.NormLanes / lanes // in the first registers
	const x, y, magnitude, floor = 8, 9, 10, 11
	for i := range sums {
		a.VXORPS(a.full(i), a.full(i), a.full(i))
	}
	if size == 8 {
		a.VBROADCASTSD(a.literal(math.MaxInt64), a.full(magnitude))
		a.VBROADCASTSD(a.literal(math.Float64bits(kernel.SquareFloor)), a.full(floor))
	}
	a.Label("loop")
	for i := range sums {
		from := Mem{Base: grad, Index: a.index, Scale: uint8(size), Disp: i * lanes * size}
		if size == 8 {
			a.VMOVUPS(from, a.full(y))
			a.VANDPS(a.full(magnitude), a.full(y), a.full(y))
			a.emit(placed{instr: instr{op: opZeroIfBelow}, d: x, r: [3]int{y, floor, y}})
			a.VMULPD(a.full(x), a.full(x), a.full(x))
			a.VADDPD(a.full(x), a.full(i), a.full(i))
			continue
		}
		if size == 4 {
			a.VCVTPS2PD(from, a.full(x))
		} else {
			a.load(load, from, a.half(x))
			a.VCVTPS2PD(a.half(x), a.full(x))
		}
		// The square of a float32 is exact in float64, so fusing changes no bit.
		a.VFMADD231PD(a.full(x), a.full(x), a.full(i))
	}
	a.control(instr{op: opRepeat, imm: kernel.NormLanes, note: "loop"})
	for n := sums / 2; n > 0; n /= 2 {
		for i := range n {
			a.VADDPD(a.full(i+n), a.full(i), a.full(i))
		}
	}
	if a.is512 {
		a.VEXTRACTF64X4(U8(1), zmm(0), ymm(1))
		a.VADDPD(ymm(1), ymm(0), ymm(0))
	}
	a.VEXTRACTF128(U8(1), ymm(0), xmm(1))
	a.VADDPD(xmm(1), xmm(0), xmm(0))
	a.VHADDPD(xmm(0), xmm(0), xmm(0))
	a.VZEROUPPER()
	a.Store(xmm(0), a.ReturnIndex(0))
	a.RET()
}
