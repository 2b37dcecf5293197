package generate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/emit/asm"
	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/simd"
)

// link returns the images of each architecture. The error has every problem of every function, each one once.
func (j *job) link(functions []emit.Function, variants []*variant) (archs []asm.Arch, err error) {
	var exports []link.Export
	for _, f := range functions {
		exports = append(exports, link.Export{Name: f.Name, Stack: f.Stack})
	}
	var problems problemList
	for _, own := range byArch(variants) {
		a := asm.Arch{Name: own[0].compiler.Arch(), Compiler: own[0].compiler.Version()}
		j.progress("linking for %s", a.Name)
		var programs []*link.Program
		for _, v := range own {
			program, err := link.Load(v.objects, j.policyOf(v.target))
			if err != nil {
				return nil, functions[0].Errorf("%v: %v", v, err)
			}
			programs = append(programs, program)
			a.Targets = append(a.Targets, v.target)
		}
		a.Groups = link.Link(programs, exports)
		for i, v := range own {
			for _, g := range a.Groups {
				problems.add(g.Images[i].Problems, functions[g.Exports[0]], v)
			}
		}
		archs = append(archs, a)
	}
	return archs, errors.Join(problems.errors...)
}

// byArch cuts variants where the compiler changes.
func byArch(variants []*variant) (runs [][]*variant) {
	for i, v := range variants {
		if i == 0 || v.compiler != variants[i-1].compiler {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], v)
	}
	return runs
}

func (j *job) policyOf(t simd.Target) link.Policy {
	switch {
	case j.SelfDispatch:
		return link.Trusted
	case t == simd.Scalar:
		return link.Baseline
	}
	return link.Detected
}

type problemList struct {
	errors []error
	seen   [][2]string // the place and the text of each
}

// add puts new problems into words, with the function and the variant that they were first found in.
func (l *problemList) add(problems []link.Problem, f emit.Function, v *variant) {
	for _, problem := range problems {
		key := [2]string{problem.Place, problem.Text}
		if slices.Contains(l.seen, key) {
			continue
		}
		l.seen = append(l.seen, key)
		text := strings.Join(slices.Concat([]string{problem.Text}, problem.Calls, []string{v.String()}), "\n\t")
		if problem.Place == "" {
			l.errors = append(l.errors, f.Errorf("%s", text))
		} else {
			l.errors = append(l.errors, fmt.Errorf("%s: %s", problem.Place, text))
		}
	}
}

func (j *job) logExtensions(archs []asm.Arch) {
	for _, a := range archs {
		for _, v := range a.Variants() {
			if needs := v.AlsoNeeds(); needs != "" {
				j.Logf("%s; a CPU without gets the next variant down", needs)
			}
		}
	}
}

// noteGlobals gives each function those that it reaches in any variant, and logs them.
func (j *job) noteGlobals(functions []emit.Function, archs []asm.Arch) {
	globals := make([][]string, len(functions))
	for _, a := range archs {
		for _, g := range a.Groups {
			for _, image := range g.Images {
				for i, export := range g.Exports {
					globals[export] = append(globals[export], image.Entries[i].Globals...)
				}
			}
		}
	}
	for i, names := range globals {
		slices.Sort(names)
		functions[i].Globals = slices.Compact(names)
		if names != nil {
			j.Logf("%s reaches globals, which all goroutines share: %s", functions[i].Name, strings.Join(functions[i].Globals, ", "))
		}
	}
}
