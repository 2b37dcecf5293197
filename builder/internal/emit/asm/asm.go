// Package asm makes the files of a package that holds an op's compiled code as Go assembly: the
// images of each target, and for each function a trampoline that calls the one that Go has picked.
package asm

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/simd"
)

// An Origin is the op as seen from the package's directory.
type Origin struct {
	Sources, IncludeDirs, Includes []string
	SelfDispatch                   bool
}

// An Arch is an op linked for one architecture.
type Arch struct {
	Name     string // its GOARCH
	Compiler string // its name and version
	Targets  []simd.Target
	Groups   []link.Group // each with an image for each target
}

// A Variant is the images of one target.
type Variant struct {
	Target     simd.Target
	Extensions []string // those that they need beyond the target's
}

// Variants returns one for each target.
func (a Arch) Variants() (list []Variant) {
	for i, t := range a.Targets {
		var names []string
		for _, g := range a.Groups {
			names = append(names, g.Images[i].Extensions...)
		}
		for _, own := range t.Spec().Extensions {
			names = slices.DeleteFunc(names, func(name string) bool { return name == own.Name })
		}
		slices.Sort(names)
		list = append(list, Variant{t, slices.Compact(names)})
	}
	return list
}

// AlsoNeeds puts v's extensions into words, if there are any.
func (v Variant) AlsoNeeds() string {
	if len(v.Extensions) == 0 {
		return ""
	}
	return fmt.Sprintf("%v also needs %s", v.Target, strings.Join(v.Extensions, ", "))
}

//go:embed templates
var templateFiles embed.FS

var templates = emit.ParseTemplates(templateFiles, nil)

// Files returns all that the package is to hold.
func Files(p *emit.Package, origin Origin, archs []Arch) (emit.Files, error) {
	files := map[string][]byte{}
	var names []string
	for _, a := range archs {
		plan := newPlan(p, a)
		text, err := templates.Render("asm.go", plan)
		if err != nil {
			return emit.Files{}, err
		}
		files["simdop_"+a.Name+".go"] = text
		files["simdop_"+a.Name+".s"] = assembly(plan, origin)
		names = append(names, a.Name)
	}
	twinsRun := "purego || !(" + strings.Join(names, " || ") + ")"
	return p.Complete(files, twinsRun, "needs assembly: build for "+strings.Join(names, " or ")+" without -tags purego")
}
