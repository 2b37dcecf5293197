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

// link returns the images of each function in each variant.
// The error has every problem of every function, each one once.
func (j *job) link(functions []emit.Function, variants []*variant) (archs []asm.Arch, err error) {
	var problems problemList
	for _, v := range variants {
		program, err := link.Load(v.objects)
		if err != nil {
			return nil, functions[0].Errorf("%v: %v", v, err)
		}
		linked := asm.Variant{Target: v.target}
		for _, f := range functions {
			image, err := program.Link(link.Export{Name: f.Name, Stack: f.Stack, Baseline: v.target == simd.Scalar})
			if err != nil {
				return nil, f.Errorf("%v: %v", v, err)
			}
			linked.Images = append(linked.Images, image)
			problems.add(image.Problems, f, v)
		}
		if len(archs) == 0 || archs[len(archs)-1].Name != v.compiler.Arch() {
			archs = append(archs, asm.Arch{Name: v.compiler.Arch(), Compiler: v.compiler.Version()})
		}
		last := &archs[len(archs)-1]
		last.Variants = append(last.Variants, linked)
	}
	if problems.errors != nil {
		return nil, errors.Join(problems.errors...)
	}
	j.logExtensions(archs)
	return archs, nil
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
		for _, v := range a.Variants {
			if needs := v.AlsoNeeds(); needs != "" {
				j.Logf("%s; a CPU without gets the next variant down", needs)
			}
		}
	}
}
