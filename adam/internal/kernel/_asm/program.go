package main

import (
	"fmt"
	"reflect"

	"github.com/simdop/simdop/adam/internal/kernel"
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

	opZeroIfBelow     // 0 if a < b, else c
	opZeroIfNaN       // 0 if a, which is also b, is NaN, else c
	opZeroIfDifferent // 0 if the 32-bit lanes a and b differ, else c

	// Only for the targets that have them.
	opMulLoaded // a times what opLoad would give
	opMask      // selects the lanes where a < b is false; has no result
	opMulMasked // a times b in those lanes, and 0 in the others

	opAnd
	opXor
	opAddInt // on 32-bit lanes, as are the next two
	opMulInt
	opHigh16 // a >> 16

	opLoad           // widens exactly
	opStore          // bfloat16 takes the upper half, and float16 rounds to nearest
	opClear          // stores zeros
	opPrefetch       // asks for a line, which need not exist, in cache level imm
	opThroughFloat16 // rounds to float16 and widens again

	opFactor  // a field of kernel.Factors, in every lane
	opLiteral // the same bits in every lane
	opCounter // Key + i*NoiseStride, for each element i of the first vector
	opReserve // names a value that set gives its content; makes no code

	// Control, with a label in note. Loads and stores are at an index, and loops
	// run it up to a stop.
	opOverFirst  // index = lo; stop = min(lo+imm, hi)
	opOverAllBut // index = lo; stop = hi-imm; jump if that leaves nothing
	opOverRest   // stop = hi
	opRepeat     // index += imm; jump if it is below stop
	opJumpIf     // jump if the flag imm is set
	opJump
	opLabel
	opReturn
)

// divisor is a buffer beside those of kernel.Args: VMax with AMSGrad, else V.
const divisor = "Divisor"

// A value is the result of an instr, named by its place in the program.
type value int

type instr struct {
	op     op
	dst    value
	args   []value
	buffer string // a field of kernel.Args
	typ    kernel.Type
	ahead  int    // elements past the index
	imm    uint64 // an offset in kernel.Coefs, a literal, a flag or a count
	note   string

	hot, optional bool // in the steady loop; in a when
}

func (in instr) isConstant() bool { return in.op == opFactor || in.op == opLiteral }

// A program is the step for one layout, on vectors of so many lanes.
type program struct {
	target target
	layout kernel.Layout
	lanes  int
	code   []instr

	// Given to each instr that is emitted.
	ahead         int
	hot, optional bool
}

func (f *program) emit(in instr) value {
	in.dst, in.ahead, in.hot, in.optional = value(len(f.code)), f.ahead, f.hot, f.optional
	f.code = append(f.code, in)
	return in.dst
}

func (f *program) apply(o op, args ...value) value { return f.emit(instr{op: o, args: args}) }

func (f *program) add(a, b value) value { return f.apply(opAdd, a, b) }
func (f *program) sub(a, b value) value { return f.apply(opSub, a, b) }
func (f *program) mul(a, b value) value { return f.apply(opMul, a, b) }
func (f *program) div(a, b value) value { return f.apply(opDiv, a, b) }
func (f *program) max(a, b value) value { return f.apply(opMax, a, b) }
func (f *program) and(a, b value) value { return f.apply(opAnd, a, b) }
func (f *program) xor(a, b value) value { return f.apply(opXor, a, b) }
func (f *program) sqrt(a value) value   { return f.apply(opSqrt, a) }
func (f *program) high16(a value) value { return f.apply(opHigh16, a) }

func (f *program) zeroIfBelow(a, b, c value) value { return f.apply(opZeroIfBelow, a, b, c) }

func (f *program) load(buffer string, t kernel.Type) value {
	return f.emit(instr{op: opLoad, buffer: buffer, typ: t})
}

// loadTimes multiplies a buffer by a factor. This and flushForProduct save five
// instructions, and 6% of the time in cache.
func (f *program) loadTimes(buffer string, t kernel.Type, factor string) value {
	if !f.target.has(memoryOperands) || t != f.layout.Compute() {
		return f.mul(f.load(buffer, t), f.factor(factor))
	}
	return f.emit(instr{op: opMulLoaded, args: []value{f.factor(factor)}, buffer: buffer, typ: t})
}

// flushForProduct is zeroIfBelow for a c that goes only into the multiplication
// that is returned with it. A mask may change the sign of a zero product.
func (f *program) flushForProduct(a, b, c value) (flushed value, mul func(x, y value) value) {
	if !f.target.has(masks) {
		return f.zeroIfBelow(a, b, c), f.mul
	}
	f.apply(opMask, a, b)
	return c, func(x, y value) value { return f.apply(opMulMasked, x, y) }
}

func (f *program) store(buffer string, t kernel.Type, x value) {
	f.emit(instr{op: opStore, args: []value{x}, buffer: buffer, typ: t})
}

// set makes the instr that has just given x write dst instead, which is how a
// result leaves a when or reaches the next turn of a loop.
func (f *program) set(dst, x value) { f.code[x].dst = dst }

// when is a branch that goes one way for a whole call, and so costs next to
// nothing, where another copy of each kernel would double their number.
func (f *program) when(flag kernel.Flags, body func()) {
	there, back := fmt.Sprint("option", len(f.code)), fmt.Sprint("back", len(f.code))
	f.emit(instr{op: opJumpIf, imm: uint64(flag), note: there})
	f.optional = true
	f.emit(instr{op: opLabel, note: there})
	body()
	f.emit(instr{op: opJump, note: back})
	f.optional = false
	f.emit(instr{op: opLabel, note: back})
}

func (f *program) literal(bits uint64) value { return f.emit(instr{op: opLiteral, imm: bits}) }

func (f *program) factor(name string) value {
	offset := offsetOf[kernel.Coefs]("F32") + offsetOf[kernel.Factors[float32]](name)
	if f.layout.Compute() == kernel.Float64 {
		offset = offsetOf[kernel.Coefs]("F64") + offsetOf[kernel.Factors[float64]](name)
	}
	return f.emit(instr{op: opFactor, imm: uint64(offset), note: name})
}

// buffers lists the fields of kernel.Args that f may touch.
func (f *program) buffers() []string {
	names := []string{"Value", "Grad", "M", "V", "VMax"}
	if f.layout.Master {
		names = append(names, "Master")
	}
	return names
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
