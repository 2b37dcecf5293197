package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// start returns a program for several layouts, and a value that all of it may use.
func start() (*program, value) {
	_, layouts := kernelsOf(rule.Lion)
	f := newProgram(targets[0], layouts[""], layouts[""][0].Compute())
	f.rule = rule.Lion
	return f, f.load(rule.Grad)
}

func TestAValueCannotLeaveItsBranch(t *testing.T) {
	for _, c := range []struct {
		want    string
		formula func(f *program, g value)
	}{
		{"made in the branch for the flag 0x2 is used outside it", func(f *program, g value) {
			f.when(2, func() { g = f.sqrt(g) })
			f.abs(g)
		}},
		{"made in the branch for the flag 0x2 is used outside it", func(f *program, g value) {
			f.when(2, func() { g = f.sqrt(g) })
			f.when(4, func() { f.abs(g) })
		}},
		{"made in the branch for the flag 0x2 is used outside it", func(f *program, g value) {
			var root value
			f.when(2, func() { root = f.sqrt(g) })
			f.set(g, root)
		}},
		{"made in the case for float32 is used outside it", func(f *program, g value) {
			f.updateMoments(func(func(rule.Role, value)) { g = f.load(rule.FirstMoment) })
			f.abs(g)
		}},
		{"made in the loop fill is used outside it", func(f *program, g value) {
			f.loop("fill", 1, func() { g = f.sqrt(g) })
			f.abs(g)
		}},
		{"used after set has moved it", func(f *program, g value) {
			root := f.sqrt(g)
			f.set(g, root)
			f.abs(root)
		}},
	} {
		t.Run(c.want, func(t *testing.T) {
			defer func() {
				got := fmt.Sprint(recover())
				if !strings.Contains(got, c.want) {
					t.Errorf("the generator says %s", got)
				}
			}()
			c.formula(start())
		})
	}
}

func TestSetCopiesOnlyWhereItMust(t *testing.T) {
	for _, c := range []struct {
		name   string
		copies bool
		source func(f *program, g, outer value) value
	}{
		{"g is the first argument", false, func(f *program, g, outer value) value { return f.add(g, outer) }},
		{"a result of cases", false, func(f *program, _, _ value) value { return f.load(rule.FirstMoment) }},
		{"g is the second argument", true, func(f *program, g, outer value) value { return f.add(outer, g) }},
		{"made before the branch", true, func(_ *program, _, outer value) value { return outer }},
		{"a constant", true, func(f *program, _, _ value) value { return f.number(1) }},
		{"g is read afterwards", true, func(f *program, g, outer value) value {
			x := f.sqrt(outer)
			f.abs(g)
			return x
		}},
	} {
		f, g := start()
		outer := f.abs(g)
		f.when(kernel.ZeroGrad, func() {
			f.set(g, c.source(f, g, outer))
			copies := f.code[len(f.code)-1].op == opCopy
			if copies != c.copies {
				t.Errorf("%s: copying is %v", c.name, copies)
			}
		})
		f.abs(g)
	}
}
