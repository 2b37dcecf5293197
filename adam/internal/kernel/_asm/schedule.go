package main

import "slices"

// A placed instr has its registers, and knows which of the loop's vectors it is for.
type placed struct {
	instr
	d      int    // for an op with no result, a scratch register
	r      [3]int // of the arguments; d is none of them, so an op may write it early
	vector int
}

// A loop is a program with registers assigned.
type loop struct {
	setup, body []placed
}

// counterRegister holds the noise counter of the next vector, and
// strideRegister what it grows by, in a layout that needs them.
const counterRegister, strideRegister = 0, 1

// schedule interleaves vectors copies of f and assigns registers. As many
// constants as fit are loaded once, before the loop, and the rest at each use.
// Registers are assigned here, and not by avo, because NEON needs the same and
// because avo may give AVX2 code the upper 16, which only AVX-512 has.
func schedule(f *program, vectors, registers int) loop {
	constants := rankConstants(f)
	for n := len(constants); n >= 0; n-- {
		if l, ok := assign(f, vectors, registers, constants[:n]); ok {
			return l
		}
	}
	panic("the formula needs more registers than there are")
}

func sameConstant(a instr) func(instr) bool {
	return func(b instr) bool { return a.op == b.op && a.imm == b.imm }
}

// rankConstants lists f's constants, those most used outside branches first.
func rankConstants(f *program) []instr {
	var constants []instr
	uses := map[value]int{}
	optional := false
	for _, in := range f.code {
		optional = in.op == opIf || optional && in.op != opEndIf
		if !in.isConstant() {
			continue
		}
		i := slices.IndexFunc(constants, sameConstant(in))
		if i < 0 {
			i, constants = len(constants), append(constants, in)
		}
		if !optional {
			uses[constants[i].dst]++
		}
	}
	slices.SortStableFunc(constants, func(a, b instr) int { return uses[b.dst] - uses[a.dst] })
	return constants
}

// assign is a linear scan, which is right because branches only skip forward.
func assign(f *program, vectors, registers int, pinned []instr) (l loop, ok bool) {
	// Time counts the instrs of all vectors; register i is free after busyUntil[i].
	busyUntil := slices.Repeat([]int{-1}, registers)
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
	forever := len(f.code) * vectors
	if f.layout.Stochastic() {
		busyUntil[counterRegister], busyUntil[strideRegister] = forever, forever
	}
	for _, c := range pinned {
		l.setup = append(l.setup, placed{instr: c, d: take(0, forever)})
	}

	lastUse := make([]int, len(f.code))
	for i, in := range f.code {
		lastUse[in.dst] = i
		for _, a := range in.args {
			lastUse[a] = i
		}
	}
	home := make([][]int, len(f.code)) // of each value, by vector
	for i, in := range f.code {
		switch {
		case in.op == opIf || in.op == opEndIf:
			l.body = append(l.body, placed{instr: in})
		case in.isConstant():
			p := placed{instr: in}
			if at := slices.IndexFunc(pinned, sameConstant(in)); at >= 0 {
				p = l.setup[at]
			} else {
				p.d = take(i*vectors, (lastUse[i]+1)*vectors-1)
				l.body = append(l.body, p)
			}
			home[i] = slices.Repeat([]int{p.d}, vectors)
		default:
			for v := range vectors {
				if in.dst == value(i) {
					home[i] = append(home[i], take(i*vectors+v, lastUse[i]*vectors+v))
				}
				p := placed{instr: in, d: home[in.dst][v], vector: v}
				for n, a := range in.args {
					p.r[n] = home[a][v]
				}
				l.body = append(l.body, p)
			}
		}
	}
	return l, ok
}
