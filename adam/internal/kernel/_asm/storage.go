package main

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// This file is how a formula reads and writes arrays without knowing their formats.
// It follows ../reference.go.

// cases emits body once for each way in which the program's layouts store r, with
// a branch to each. Within body, f.layouts are those of that case, so a case
// within a case needs no branch.
func (f *program) cases(r rule.Role, body func(kernel.Layout)) {
	all := f.layouts
	groups := groupBy(all, r)
	if len(groups) == 1 {
		body(all[0])
		return
	}
	done := f.newLabel("done")
	emitCase := func(group []kernel.Layout) {
		f.layouts = group
		f.within("the case for "+group[0].Format(r).String(), 0, func() { body(group[0]) })
		f.layouts = all
	}
	for _, group := range groups[1:] {
		f.branch(group[0].Flag(r), done, func() { emitCase(group) })
	}
	emitCase(groups[0])
	f.label(done)
}

// groupBy puts the layouts that store r in the same way together.
func groupBy(layouts []kernel.Layout, r rule.Role) (groups [][]kernel.Layout) {
	for _, l := range layouts {
		i := slices.IndexFunc(groups, func(g []kernel.Layout) bool { return g[0].Flag(r) == l.Flag(r) })
		if i < 0 {
			groups = append(groups, []kernel.Layout{l})
		} else {
			groups[i] = append(groups[i], l)
		}
	}
	return groups
}

// either is cases for a body that gives a value.
func (f *program) either(r rule.Role, body func(kernel.Layout) value) value {
	if len(groupBy(f.layouts, r)) == 1 {
		return body(f.layouts[0])
	}
	result := f.emit(instr{op: opReserve})
	f.cases(r, func(l kernel.Layout) { f.set(result, body(l)) })
	return result
}

// access emits an operation on the array with role r, as l stores it.
func (f *program) access(o op, l kernel.Layout, r rule.Role, args ...value) value {
	if f.interleaved && (o == opLoadHigh || o == opStoreHigh || o == opClear) {
		return f.accessInterleaved(o, r, args...)
	}
	return f.emit(instr{op: o, args: args, array: r, size: l.Format(r).Size()})
}

func (f *program) loadAs(l kernel.Layout, r rule.Role) value {
	if l.Format(r).IsPair() {
		return f.loadUnpacked(r)
	}
	c := f.codec(l.Format(r))
	x := f.access(c.load, l, r)
	if c.widen != nil {
		x = c.widen(f, x)
	}
	return x
}

// storeAs rounds stochastically if there is noise and the format can, and otherwise to nearest.
func (f *program) storeAs(l kernel.Layout, r rule.Role, x value, noise func() value) {
	c := f.codec(l.Format(r))
	if noise != nil && c.random != nil {
		x = c.random(f, x, noise())
	} else if c.nearest != nil {
		x = c.nearest(f, x)
	}
	f.access(c.store, l, r, x)
}

// load widens an array exactly.
func (f *program) load(r rule.Role) value {
	return f.either(r, func(l kernel.Layout) value { return f.loadAs(l, r) })
}

// loadTimes multiplies an array by a factor. This and flushForProduct save five
// instructions, and 6% of the time in cache.
func (f *program) loadTimes(r rule.Role, factor string) value {
	return f.either(r, func(l kernel.Layout) value {
		if f.target.has(memoryOperands) && l.Format(r) == l.Compute() {
			return f.access(opMulLoaded, l, r, f.factor(factor))
		}
		return f.mul(f.loadAs(l, r), f.factor(factor))
	})
}

// weight loads the master copy where the value is its rounded form, and elsewhere the value.
func (f *program) weight() value {
	return f.either(rule.Value, func(l kernel.Layout) value {
		p := f.loadAs(l, rule.Value)
		if !l.Master {
			return p
		}
		master := f.loadAs(l, kernel.Master)
		rounded := f.codec(l.Value).round(f, master)
		return f.xor(f.apply(opZeroIfDifferent, rounded, p, f.xor(master, p)), p)
	})
}

// weightTimes multiplies the weight by a factor.
func (f *program) weightTimes(factor string) value {
	return f.either(rule.Value, func(l kernel.Layout) value {
		if l.Master {
			return f.mul(f.weight(), f.factor(factor))
		}
		return f.loadTimes(rule.Value, factor)
	})
}

// updateWeight stores the weight that next gives.
func (f *program) updateWeight(next func() value) {
	f.cases(rule.Value, func(l kernel.Layout) {
		p := next()
		if l.Master {
			f.storeAs(l, kernel.Master, p, nil)
			f.storeAs(l, rule.Value, p, nil)
		} else {
			f.storeAs(l, rule.Value, p, func() value { return f.noise(rule.Value) })
		}
	})
}

// updateMoments gives update the function that stores a moment. A formula calls it once,
// under a when if all its moments are optional.
func (f *program) updateMoments(update func(store func(rule.Role, value))) {
	f.cases(rule.FirstMoment, func(l kernel.Layout) {
		if l.Moments.IsPair() {
			f.updatePacked(l, update)
			return
		}
		update(func(r rule.Role, x value) { f.storeAs(l, r, x, func() value { return f.noise(r) }) })
	})
}

// unlessPacked flushes a moment within updateMoments. A packed one has a floor of zero, and needs no code.
func (f *program) unlessPacked(x value, flush func(value, string) value, floor string) value {
	if f.unpacked != nil {
		return x
	}
	return flush(x, floor)
}

// releaseGrad clears the gradient if the step asks for that. A formula calls it after its
// last read of the gradient, in accumulate or in the last stage.
func (f *program) releaseGrad() {
	if f.interleaved && !f.isOdd() {
		return
	}
	f.when(kernel.ZeroGrad, func() {
		f.cases(rule.Grad, func(l kernel.Layout) { f.access(opClear, l, rule.Grad) })
	})
}
