package main

import "slices"

// A placed instr has its registers.
type placed struct {
	instr
	// d may be the register of the first argument, but of no other, so a back end
	// may write it early. An op with no result may use it as scratch.
	d int
	r [3]int // of the arguments
	// folded is the second argument, if that is a literal with no register, to be read from memory.
	folded *instr
}

// schedule assigns registers, and moves branches out of line. As many
// constants as fit are loaded once, at the start, and the rest at each use.
//
// Registers are assigned here, and not by avo, because NEON needs the same and
// because avo may give AVX2 code the upper 16, which only AVX-512 has.
func schedule(f *program, registers int) []placed {
	constants := rankConstants(f)
	for n := len(constants); n >= 0; n-- {
		code, ok := assign(f, registers, constants[:n])
		if ok {
			return code
		}
	}
	panic("the formula needs more registers than there are")
}

func sameConstant(a instr) func(instr) bool {
	return func(b instr) bool { return a.op == b.op && a.imm == b.imm }
}

// rankConstants lists f's constants, those that the steady loop uses most first.
func rankConstants(f *program) []instr {
	var constants []instr
	uses := map[value]int{}
	for _, in := range f.code {
		if !in.isConstant() || in.depth > 0 {
			continue
		}
		i := slices.IndexFunc(constants, sameConstant(in))
		if i < 0 {
			i = len(constants)
			constants = append(constants, in)
		}
		foldsIt := func(user instr) bool { return f.folds(user) && user.args[1] == in.dst }
		if in.hot && !slices.ContainsFunc(f.code, foldsIt) {
			uses[constants[i].dst]++
		}
	}
	slices.SortStableFunc(constants, func(a, b instr) int { return uses[b.dst] - uses[a.dst] })
	return constants
}

// assign is a linear scan. That is enough because a branch only skips forward, and
// what crosses a loop's back edge keeps its register throughout.
func assign(f *program, registers int, pinned []instr) (code []placed, ok bool) {
	forever := len(f.code)
	lastUse := make([]int, len(f.code))
	for i, in := range f.code {
		for _, v := range append(in.args, in.dst) {
			lastUse[v] = i
			if f.code[v].isVariable() {
				lastUse[v] = forever
			}
		}
	}
	busyUntil := slices.Repeat([]int{-1}, registers) // the last instr that needs each
	ok = true
	take := func(now, until int) int {
		r := slices.IndexFunc(busyUntil, func(end int) bool { return end < now })
		if r < 0 {
			ok = false
			return 0
		}
		busyUntil[r] = until
		return r
	}
	for _, c := range pinned {
		code = append(code, placed{instr: c, d: take(0, forever)})
	}

	folds := func(in instr) bool {
		return f.folds(in) && !slices.ContainsFunc(pinned, sameConstant(f.code[in.args[1]]))
	}
	unused := map[value]bool{} // a folded literal needs no register, since it has no other use
	for _, in := range f.code {
		if folds(in) {
			unused[in.args[1]] = true
		}
	}

	byDepth := [][]placed{code}
	home := make([]int, len(f.code)) // the register of each value
	for i, in := range f.code {
		p := placed{instr: in}
		for n, a := range in.args {
			p.r[n] = home[a]
		}
		if folds(in) {
			p.folded = &f.code[in.args[1]]
		}
		pin := slices.IndexFunc(pinned, sameConstant(in))
		switch {
		case unused[value(i)] || in.op == opDropped:
			continue
		case pin >= 0:
			home[i] = code[pin].d
			continue
		case in.op > opReserve || in.dst != value(i): // it has no result, or writes one that has a register
		case in.mayOverwrite() && busyUntil[p.r[0]] == i:
			home[i] = p.r[0]
			busyUntil[home[i]] = lastUse[i]
		default:
			home[i] = take(i, lastUse[i])
		}
		if in.depth == len(byDepth) {
			byDepth = append(byDepth, nil)
		}
		p.d = home[in.dst]
		if in.op != opReserve {
			byDepth[in.depth] = append(byDepth[in.depth], p)
		}
	}
	return slices.Concat(byDepth...), ok
}

// folds reports whether in could take its second argument from memory.
func (f *program) folds(in instr) bool {
	return f.target.has(foldsLiterals) && len(in.args) > 1 && f.code[in.args[1]].op == opLiteral
}

// mayOverwrite reports whether every back end has finished with the first
// argument when it first writes the result.
func (in instr) mayOverwrite() bool {
	return len(in.args) > 0 && in.op != opMax && in.op != opMin && in.op != opJumpIfAbove && !slices.Contains(in.args[1:], in.args[0])
}
