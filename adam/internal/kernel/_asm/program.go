package main

import (
	"reflect"
	"slices"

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

	opZeroIfBelow     // 0 if b < c, else a
	opZeroIfNaN       // 0 if b is NaN, else a
	opZeroIfDifferent // 0 if the 32-bit lanes b and c differ, else a

	opAnd
	opXor
	opAddInt // on 32-bit lanes, as are the next two
	opMulInt
	opHigh16 // a >> 16
	opMove

	opLoad           // widens exactly
	opStore          // bfloat16 takes the upper half, and float16 rounds to nearest
	opClear          // stores zeros
	opThroughFloat16 // rounds to float16 and widens again

	opFactor  // a field of kernel.Factors, in every lane
	opLiteral // the same bits in every lane
	opCounter // Key + i*NoiseStride, for each element i

	opIf // runs what lies before the next opEndIf only if a flag is set
	opEndIf
)

// A value is the result of an instr, named by its place in the program.
type value int

type instr struct {
	op     op
	dst    value
	args   []value
	buffer string // a field of kernel.Args
	typ    kernel.Type
	imm    uint64 // an offset in kernel.Coefs, a literal or a flag
	note   string
}

func (in instr) isConstant() bool { return in.op == opFactor || in.op == opLiteral }

// A program is straight-line code for one vector of elements.
type program struct {
	layout kernel.Layout
	code   []instr
}

func (f *program) emit(in instr) value {
	in.dst = value(len(f.code))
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

func (f *program) load(buffer string, t kernel.Type) value {
	return f.emit(instr{op: opLoad, buffer: buffer, typ: t})
}

func (f *program) store(buffer string, t kernel.Type, x value) {
	f.emit(instr{op: opStore, args: []value{x}, buffer: buffer, typ: t})
}

// set overwrites dst, which is how a result leaves a when.
func (f *program) set(dst, x value) { f.code[f.apply(opMove, x)].dst = dst }

// when is a branch that goes one way for a whole call, and so costs next to
// nothing, where another copy of each kernel would double their number.
func (f *program) when(flag kernel.Flags, body func()) {
	f.emit(instr{op: opIf, imm: uint64(flag)})
	body()
	f.emit(instr{op: opEndIf})
}

func (f *program) literal(bits uint64) value { return f.emit(instr{op: opLiteral, imm: bits}) }

func (f *program) factor(name string) value {
	offset := offsetOf[kernel.Coefs]("F32") + offsetOf[kernel.Factors[float32]](name)
	if f.layout.Compute() == kernel.Float64 {
		offset = offsetOf[kernel.Coefs]("F64") + offsetOf[kernel.Factors[float64]](name)
	}
	return f.emit(instr{op: opFactor, imm: uint64(offset), note: name})
}

// buffers returns one access to each buffer that f touches.
func (f *program) buffers() []instr {
	var first []instr
	for _, in := range f.code {
		if in.buffer != "" && !slices.ContainsFunc(first, func(b instr) bool { return b.buffer == in.buffer }) {
			first = append(first, in)
		}
	}
	return first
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
