package main

import "slices"

// fuse rewrites a program for what only some targets have, so that no formula needs to know of it.
func fuse(f *program) {
	uses := make([]int, len(f.code))
	for _, in := range f.code {
		for _, a := range in.args {
			uses[a]++
		}
	}
	// absorbable reports whether the instr at an index may take over the work of the one that made x.
	absorbable := func(x value, at int) bool {
		maker := f.code[x]
		changesAnInput := func(in instr) bool { return in.dst == x || slices.Contains(maker.args, in.dst) }
		return uses[x] == 1 && maker.dst == x && maker.scope == f.code[at].scope && !slices.ContainsFunc(f.code[x+1:at], changesAnInput)
	}
	for i := range f.code {
		if f.target.has(ternaryLogic) {
			f.fuseBits(i, absorbable)
		}
		if f.target.has(masks) {
			f.fuseMask(i, absorbable)
		}
	}
}

// fuseBits makes one opTernary of a bit operation and those that feed it, if they have three inputs in all.
func (f *program) fuseBits(i int, absorbable func(value, int) bool) {
	in := &f.code[i]
	if in.dst != value(i) { // set has given it a register, which may be that of any input
		return
	}
	for _, a := range slices.Clone(in.args) {
		inner := f.code[a]
		if !in.isBitwise() || !inner.isBitwise() || !absorbable(a, i) {
			continue
		}
		var inputs []value
		for _, x := range slices.Concat(in.args, inner.args) {
			if x != a && !slices.Contains(inputs, x) {
				inputs = append(inputs, x)
			}
		}
		if len(inputs) != 3 {
			continue
		}
		// The instruction overwrites its first input, which is best one that is needed no more.
		slices.SortStableFunc(inputs, func(x, y value) int { return f.lastUse(x) - f.lastUse(y) })
		columns := map[value]uint8{inputs[0]: 0xf0, inputs[1]: 0xcc, inputs[2]: 0xaa} // of a truth table
		columns[a] = inner.evaluate(columns)
		in.imm = uint64(in.evaluate(columns))
		in.op, in.args = opTernary, inputs
		f.drop(a)
	}
}

func (in instr) isBitwise() bool {
	return in.op == opAnd || in.op == opOr || in.op == opXor || in.op == opTernary
}

// evaluate applies a bit operation to a byte for each input.
func (in instr) evaluate(inputs map[value]uint8) (result uint8) {
	a, b := inputs[in.args[0]], inputs[in.args[1]]
	switch in.op {
	case opAnd:
		return a & b
	case opOr:
		return a | b
	case opXor:
		return a ^ b
	}
	c := inputs[in.args[2]]
	for bit := range 8 {
		row := a>>bit&1<<2 | b>>bit&1<<1 | c>>bit&1
		result |= uint8(in.imm>>row&1) << bit
	}
	return result
}

// lastUse returns the index of the last instr that reads x. A constant or a variable is never free.
func (f *program) lastUse(x value) (last int) {
	if f.code[x].isConstant() || f.code[x].isVariable() {
		return len(f.code)
	}
	for i, in := range f.code {
		if slices.Contains(in.args, x) {
			last = i
		}
	}
	return last
}

// drop leaves an instr that makes no code and needs no register.
func (f *program) drop(x value) {
	f.code[x].op, f.code[x].args = opDropped, nil
}

// fuseMask lets the shift that feeds an opZeroIfBelow do the zeroing.
func (f *program) fuseMask(i int, absorbable func(value, int) bool) {
	in := &f.code[i]
	if in.op != opZeroIfBelow {
		return
	}
	shifted := in.args[2]
	if shift := f.code[shifted]; shift.op == opShiftLeft && absorbable(shifted, i) {
		in.op, in.imm = opShiftUnlessBelow, shift.imm
		in.args = []value{in.args[0], in.args[1], shift.args[0]}
		f.drop(shifted)
	}
}
