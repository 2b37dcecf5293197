package gen

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/simd"
)

// link gives each variant its images and its extensions.
// The error has every problem of every function, each one once.
func (p *Asm) link() error {
	var problems []error
	reported := map[[2]string]bool{}
	for _, a := range p.archs {
		for i := range a.Variants {
			v := &a.Variants[i]
			for _, f := range p.Funcs {
				image, err := link.Link(v.Objects, link.Export{Name: f.Name, Stack: f.Stack, Baseline: v.Target == simd.Scalar})
				if err != nil {
					return f.Errorf("for %v on %s: %v", v.Target, a.Arch, err)
				}
				v.add(image)
				for _, problem := range image.Problems {
					key := [2]string{problem.Place, problem.Text}
					if !reported[key] {
						reported[key] = true
						problems = append(problems, explain(problem, f, v.Target, a.Arch))
					}
				}
			}
		}
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	p.logExtensions()
	return nil
}

// images returns each variant's image of one of the package's functions.
func (a Arch) images(function int) (images []*link.Image) {
	for _, v := range a.Variants {
		images = append(images, v.images[function])
	}
	return images
}

func (v *Variant) add(image *link.Image) {
	v.images = append(v.images, image)
	own := linkExtensions(v.Target)
	for _, name := range image.Extensions {
		if !slices.Contains(own, name) && !slices.Contains(v.Extensions, name) {
			v.Extensions = append(v.Extensions, name)
		}
	}
	slices.Sort(v.Extensions)
}

// linkExtensions returns t's extensions under the names that package link has for them.
func linkExtensions(t simd.Target) (names []string) {
	renamed := map[string]string{"bmi": "bmi1", "atomics": "lse", "qrdmx": "rdm"}
	for _, name := range Extensions(t) {
		names = append(names, cmp.Or(renamed[name], name))
	}
	return names
}

// explain puts a problem into words, with the function and the variant that it was first found in.
func explain(problem link.Problem, f function, t simd.Target, arch string) error {
	lines := slices.Concat([]string{problem.Text}, problem.Calls, []string{fmt.Sprintf("for %v on %s", t, arch)})
	text := strings.Join(lines, "\n\t")
	if problem.Place == "" {
		return f.Errorf("%s", text)
	}
	return fmt.Errorf("%s: %s", problem.Place, text)
}

func (p *Asm) logExtensions() {
	for _, a := range p.archs {
		for _, v := range a.Variants {
			if len(v.Extensions) > 0 {
				p.Logf("%s; a CPU without gets the next variant down", v.alsoNeeds())
			}
		}
	}
}

func (v *Variant) alsoNeeds() string {
	return fmt.Sprintf("%v also needs %s", v.Target, strings.Join(v.Extensions, ", "))
}
