package main

import (
	"fmt"
	"slices"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A scope is code that may not run: a branch, a case or a loop. Outside it, the register
// of a value that it made may hold anything.
type scope struct {
	outer *scope
	name  string
	flags rule.Flags // of each when that it is within
}

func (f *program) within(name string, flag rule.Flags, body func()) {
	f.scope = &scope{outer: f.scope, name: name, flags: f.scope.flags | flag}
	body()
	f.scope = f.scope.outer
}

// checkUse panics unless x is sure to have been computed here. The stack shows the faulty line.
func (f *program) checkUse(x value) {
	maker := f.code[x]
	if maker.moved {
		panic("a value is used after set has moved it; use the destination of that set")
	}
	for s := f.scope; s != nil; s = s.outer {
		if s == maker.scope {
			return
		}
	}
	panic("a value that was made in " + maker.scope.name + " is used outside it; make the value earlier, and change it there with set")
}

// variable names a value that lives from one turn of a loop to the next.
func (f *program) variable() value { return f.emit(instr{op: opReserve, imm: 1}) }

func (in instr) isVariable() bool { return in.op == opReserve && in.imm == 1 }

// set is dst = x, which is how a result leaves a branch or reaches the next turn of a
// loop. Where it can, it saves the copy by making the code that computed x write dst.
func (f *program) set(dst, x value) {
	f.checkUse(dst)
	if !f.canRedirect(dst, x) {
		x = f.apply(opCopy, x)
	}
	f.code[x].moved = true
	for i := int(x); i < len(f.code); i++ { // several instrs write the result of cases
		in := &f.code[i]
		if in.dst == x && in.op != opReserve {
			in.dst = dst
		}
		for n := range in.args {
			if in.args[n] == x {
				in.args[n] = dst
			}
		}
	}
}

// canRedirect reports whether x was computed in this scope, and dst has not been needed since.
func (f *program) canRedirect(dst, x value) bool {
	maker := f.code[x]
	if x < dst || maker.scope != f.scope || maker.moved || maker.isConstant() || maker.isVariable() {
		return false
	}
	overwritesSafely := maker.mayOverwrite() && maker.args[0] == dst
	if slices.Contains(maker.args, dst) && !overwritesSafely {
		return false
	}
	needsDst := func(in instr) bool { return in.dst == dst || slices.Contains(in.args, dst) }
	return !slices.ContainsFunc(f.code[x+1:], needsDst)
}

func (f *program) newLabel(name string) string { return fmt.Sprint(name, len(f.code)) }
func (f *program) label(name string)           { f.emit(instr{op: opLabel, note: name}) }

// branch runs body, out of line, if a flag is set, and then goes on at a label.
// It goes one way for a whole call, and so costs little, where another copy of each
// kernel would double their number.
func (f *program) branch(flag rule.Flags, then string, body func()) {
	f.outOfLine(instr{op: opJumpIf, imm: uint64(flag)}, then, body)
}

func (f *program) outOfLine(jump instr, then string, body func()) {
	there := f.newLabel("option")
	jump.note = there
	f.emit(jump)
	f.depth++
	f.label(there)
	body()
	f.emit(instr{op: opJump, note: then})
	f.depth--
}

// when runs body if a flag is set.
func (f *program) when(flag rule.Flags, body func()) {
	f.option(flag, func(after string) { f.branch(flag, after, body) })
}

// usually is when for a flag that most runs set. Its body stays in line, which saves two jumps.
func (f *program) usually(flag rule.Flags, body func()) {
	f.option(flag, func(after string) {
		f.emit(instr{op: opJumpUnless, imm: uint64(flag), note: after})
		body()
	})
}

// rarely runs body if in any lane x is above limit or is NaN. In the other lanes body must
// change nothing, so that a target with no quick test for that can always run it.
func (f *program) rarely(limit, x value, body func()) {
	after := f.newLabel("back")
	f.within("the rare branch", 0, func() {
		if f.target.has(rareBranches) {
			f.outOfLine(instr{op: opJumpIfAbove, args: []value{x, limit}}, after, body)
		} else {
			body()
		}
	})
	f.label(after)
}

// option emits code that depends on a flag, and then the label that it is given.
func (f *program) option(flag rule.Flags, emit func(after string)) {
	if !f.canHave(flag) {
		return
	}
	after := f.newLabel("back")
	f.within(fmt.Sprintf("the branch for the flag %#x", flag), flag, func() {
		f.branches = append(f.branches, f.scope.flags)
		emit(after)
	})
	f.label(after)
}

// canHave is false for the flag of an optional array that none of f's layouts holds.
func (f *program) canHave(flag rule.Flags) bool {
	for _, array := range f.rule.State {
		if array.Flag == flag {
			return slices.ContainsFunc(f.layouts, func(l kernel.Layout) bool { return l.Holds(array.Role) })
		}
	}
	return true
}

// chooseArray makes chosen stand for one of two moments, by a flag.
func (f *program) chooseArray(flag rule.Flags, ifSet, otherwise rule.Role) {
	if f.canHave(flag) {
		f.emit(instr{op: opChoose, imm: uint64(flag), among: []rule.Role{ifSet, otherwise}})
	}
}
