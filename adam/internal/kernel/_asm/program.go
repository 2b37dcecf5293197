package main

import (
	"math"
	"reflect"
	"slices"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// An op is an operation on vectors, with the arguments a, b and c.
// A back end translates each to a few instructions.
type op int

const (
	opAdd op = iota
	opSub
	opMul
	opDiv
	opSqrt
	opMax // a if a > b, else b
	opMin // a if a < b, else b

	opZeroIfBelow     // 0 if a < b, else c
	opZeroIfNaN       // 0 if a, which is also b, is NaN, else c
	opZeroIfDifferent // 0 if the 32-bit lanes a and b differ, else c

	// Only for the targets that have them.
	opMulLoaded   // a times what opLoad would give
	opMask        // selects the lanes where a < b is false; has no result
	opFence       // orders the stores of a program that streams before all later ones
	opMulMasked   // a times b in those lanes, and 0 in the others
	opJumpIfAbove // jump to the label in note if in any lane a > b, or a is NaN
	opJoinHalves  // the lower halves of a's lanes, and the upper halves of b's
	opMulAdd      // a times b plus c, rounded once

	// Only fuse makes these.
	opTernary          // the function of the bits of a, b and c that has the truth table imm
	opShiftUnlessBelow // opZeroIfBelow of c shifted left by imm bits

	opCopy
	opAnd
	opAndNot // b without the bits of a
	opOr
	opXor
	opAddInt    // on 32-bit lanes, as are the next two
	opShiftLeft // by imm bits
	opShiftRight
	opMulHalves // on each 16-bit half of a lane
	opMinHigh   // of two lanes that are not negative, the smaller upper half, and any lower half

	opLoad // an array in the type of the arithmetic
	opStore
	opLoadHigh // 16 bits into the upper half of a lane
	opStoreHigh
	opLoadByte   // 8 bits into the top of a lane, on a target that lacks float16
	opLoadSingle // a float32, in arithmetic on float64
	opStoreSingle
	opClear    // stores zeros
	opPrefetch // asks for a line, which need not exist

	// Only for the targets that have float16.
	opLoadFloat16
	opStoreFloat16    // rounds to nearest even
	opThroughFloat16  // rounds and widens again
	opLoadSignedBytes // extends the sign of each to 16 bits, which fills the lower half of a vector
	opWidenFloat16    // the numbers in the lower half of a

	opFactor  // a coefficient of the rule, in every lane
	opLiteral // the same bits in every lane
	opCounter // Key + i*NoiseStride, for each element i of the first vector
	opReserve // makes no code: it names a value that set will write. If imm is 1, that is a variable
	opDropped // makes no code: another instr does its work

	// Control, with a label in note. Loads and stores are at an index, and loops
	// run it up to a stop.
	opChoose     // the array chosen is among[0] if the flag imm is set, else among[1]
	opOverFirst  // index = lo; stop = min(lo+imm, hi)
	opOverAllBut // index = lo; stop = hi-imm; jump if that leaves nothing
	opOverRest   // stop = hi
	opRepeat     // index += imm; jump if it is below stop
	opJumpIf     // jump if the flag imm is set
	opJumpUnless // jump if it is not
	opJump
	opLabel
	opReturn
)

// chosen is an array beside those of kernel.Args; see [program.chooseArray].
const chosen = kernel.Roles

// A value is the result of an instr, named by its place in the program.
type value int

// none is the result of a stage that has none.
const none value = -1

type instr struct {
	op    op
	dst   value
	args  []value
	array rule.Role
	among []rule.Role
	size  int    // of the array's elements; 0 if it touches none
	ahead int    // elements past the index
	imm   uint64 // an offset in kernel.Coefs, a literal, a flag or a count
	note  string

	hot   bool // it is in the steady loop
	depth int  // how many branches it is within
	scope *scope
	moved bool // set has sent its result elsewhere
}

func (in instr) isConstant() bool { return in.op == opFactor || in.op == opLiteral }

// A program is one function: a formula for some layouts, on vectors of so many lanes.
type program struct {
	target      target
	rule        *rule.Rule
	formula     formula
	layouts     []kernel.Layout
	compute     format.Format // the type of their arithmetic
	isMove      bool          // it takes two pointers, and has no rule
	streams     bool          // its stores are aligned, and go past the caches
	lanes       int
	unroll      int  // how many vectors one turn of the steady loop deals with
	interleaved bool // see interleave.go
	code        []instr

	counter   value               // of the rounding noise, for the vector that is being emitted
	evenLanes map[rule.Role]value // see accessInterleaved
	unpacked  map[rule.Role]value // see updatePacked

	branches []rule.Flags // for each call of when, the flags that lead into its body

	// Given to each instr that is emitted.
	ahead, depth int
	hot          bool
	scope        *scope
}

func newProgram(t target, layouts []kernel.Layout, compute format.Format) *program {
	lanes := max(t.vectorBytes/compute.Size(), 1)
	return &program{target: t, layouts: layouts, compute: compute, lanes: lanes, unroll: 1, evenLanes: map[rule.Role]value{}, scope: &scope{}}
}

func (f *program) double() bool { return f.compute == format.Float64 }

func (f *program) emit(in instr) value {
	for _, a := range in.args {
		f.checkUse(a)
	}
	in.dst = value(len(f.code))
	in.ahead = f.ahead
	in.hot = f.hot
	in.depth = f.depth
	in.scope = f.scope
	f.code = append(f.code, in)
	return in.dst
}

func (f *program) apply(o op, args ...value) value { return f.emit(instr{op: o, args: args}) }

func (f *program) add(a, b value) value    { return f.apply(opAdd, a, b) }
func (f *program) sub(a, b value) value    { return f.apply(opSub, a, b) }
func (f *program) mul(a, b value) value    { return f.apply(opMul, a, b) }
func (f *program) div(a, b value) value    { return f.apply(opDiv, a, b) }
func (f *program) max(a, b value) value    { return f.apply(opMax, a, b) }
func (f *program) min(a, b value) value    { return f.apply(opMin, a, b) }
func (f *program) and(a, b value) value    { return f.apply(opAnd, a, b) }
func (f *program) or(a, b value) value     { return f.apply(opOr, a, b) }
func (f *program) xor(a, b value) value    { return f.apply(opXor, a, b) }
func (f *program) addInt(a, b value) value { return f.apply(opAddInt, a, b) }
func (f *program) sqrt(a value) value      { return f.apply(opSqrt, a) }

func (f *program) shiftLeft(a value, bits uint64) value {
	return f.emit(instr{op: opShiftLeft, args: []value{a}, imm: bits})
}

func (f *program) shiftRight(a value, bits uint64) value {
	return f.emit(instr{op: opShiftRight, args: []value{a}, imm: bits})
}

// scaleAndAdd returns a times a power of two, plus b. The product is exact, or is lost beside b,
// so a target that fuses the two operations gives the same bits.
func (f *program) scaleAndAdd(a, powerOfTwo, b value) value {
	if f.target.has(fusedMultiplyAdd) {
		return f.apply(opMulAdd, a, powerOfTwo, b)
	}
	return f.add(f.mul(a, powerOfTwo), b)
}

// blend takes the bits of a mask from a, and the others from b.
func (f *program) blend(a, b value, mask uint64) value {
	return f.xor(f.and(f.xor(a, b), f.literal(mask)), b)
}

func (f *program) zeroIfBelow(a, b, c value) value { return f.apply(opZeroIfBelow, a, b, c) }
func (f *program) zeroIfNaN(a, c value) value      { return f.apply(opZeroIfNaN, a, a, c) }

func (f *program) abs(x value) value {
	return f.and(x, f.literal(1<<(8*f.compute.Size()-1)-1))
}

// flush gives 0 where x is smaller in magnitude than the named factor.
func (f *program) flush(x value, floor string) value {
	return f.zeroIfBelow(f.abs(x), f.factor(floor), x)
}

// flushPositive is flush for what is never negative.
func (f *program) flushPositive(x value, floor string) value {
	return f.zeroIfBelow(x, f.factor(floor), x)
}

// flushForProduct is zeroIfBelow for a c that is only multiplied, with the function that it
// returns. With masks the multiplication does the flushing, and may change the sign of a zero.
func (f *program) flushForProduct(a, b, c value) (flushed value, mul func(x, y value) value) {
	if !f.target.has(masks) {
		return f.zeroIfBelow(a, b, c), f.mul
	}
	f.apply(opMask, a, b)
	return c, func(x, y value) value { return f.apply(opMulMasked, x, y) }
}

func (f *program) literal(bits uint64) value { return f.emit(instr{op: opLiteral, imm: bits}) }

func (f *program) number(x float64) value {
	if f.double() {
		return f.literal(math.Float64bits(x))
	}
	return f.literal(uint64(math.Float32bits(float32(x))))
}

func (f *program) factor(name string) value {
	i := slices.Index(f.formula.factors, name)
	if i < 0 {
		panic("no factor " + name)
	}
	offset := offsetOf[kernel.Coefs]("F32") + offsetOf[rule.Coefs[float32]]("Factors") + 4*i
	if f.double() {
		offset = offsetOf[kernel.Coefs]("F64") + offsetOf[rule.Coefs[float64]]("Factors") + 8*i
	}
	return f.emit(instr{op: opFactor, imm: uint64(offset), note: name})
}

// arrays lists the roles in kernel.Args that f touches.
func (f *program) arrays() (roles []rule.Role) {
	for r := range kernel.Roles {
		touches := func(in instr) bool { return in.size > 0 && in.array == r }
		if slices.ContainsFunc(f.code, touches) {
			roles = append(roles, r)
		}
	}
	return roles
}

// offsetOf reads offsets from the Go types, so that assembly cannot disagree
// with them. They are the same on every 64-bit architecture.
func offsetOf[T any](field string) int {
	f, ok := reflect.TypeFor[T]().FieldByName(field)
	if !ok {
		panic("no field " + field)
	}
	return int(f.Offset)
}

func arrayOffset(r rule.Role) int { return offsetOf[kernel.Args]("Arrays") + 8*int(r) }

func fieldsOf[T any]() (names []string) {
	for field := range reflect.TypeFor[T]().Fields() {
		names = append(names, field.Name)
	}
	return names
}
