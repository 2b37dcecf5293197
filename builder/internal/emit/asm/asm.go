// Package asm makes the files of a package that holds an op's compiled code as Go assembly: for
// each function an image per target, and a trampoline that calls the one that Go has picked.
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

// An Origin is where the op lies, as seen from the package's directory.
type Origin struct{ Sources, IncludeDirs []string }

// An Arch is an op linked for one architecture.
type Arch struct {
	Name     string // its GOARCH
	Compiler string // its name and version
	Variants []Variant
}

// A Variant is an op linked for one target.
type Variant struct {
	Target simd.Target
	Images []*link.Image // one for each function of the package
}

// Extensions returns those that v's images need beyond its target's.
func (v Variant) Extensions() (names []string) {
	for _, image := range v.Images {
		names = append(names, image.Extensions...)
	}
	for _, own := range v.Target.Spec().Extensions {
		names = slices.DeleteFunc(names, func(name string) bool { return name == own.Name })
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// AlsoNeeds puts those into words, if there are any.
func (v Variant) AlsoNeeds() string {
	if names := v.Extensions(); len(names) > 0 {
		return fmt.Sprintf("%v also needs %s", v.Target, strings.Join(names, ", "))
	}
	return ""
}

// A function is an export on one architecture.
type function struct {
	emit.Function
	images []*link.Image // one for each variant
}

func (a Arch) functions(p *emit.Package) (list []function) {
	for i, export := range p.Funcs {
		f := function{Function: export}
		for _, v := range a.Variants {
			f.images = append(f.images, v.Images[i])
		}
		list = append(list, f)
	}
	return list
}

// SetsMode reports whether f may set the floating-point mode.
func (f function) SetsMode() bool { return setsMode(f.images) }

//go:embed templates
var templateFiles embed.FS

var templates = emit.ParseTemplates(templateFiles, nil)

// A goFile is the data of the template for one architecture.
type goFile struct {
	*emit.Package
	Arch      string
	Variants  []Variant
	Functions []function
}

func (g goFile) HasExtensions() bool {
	return slices.ContainsFunc(g.Variants, func(v Variant) bool { return len(v.Extensions()) > 0 })
}

func (g goFile) SetsMode() bool { return slices.ContainsFunc(g.Functions, function.SetsMode) }

// Files returns all that the package is to hold.
func Files(p *emit.Package, origin Origin, archs []Arch) (emit.Files, error) {
	files := map[string][]byte{}
	var names []string
	for _, a := range archs {
		text, err := templates.Render("asm.go", goFile{p, a.Name, a.Variants, a.functions(p)})
		if err != nil {
			return emit.Files{}, err
		}
		files["simdop_"+a.Name+".go"] = text
		files["simdop_"+a.Name+".s"] = assembly(p, origin, a)
		names = append(names, a.Name)
	}
	twinsRun := "purego || !(" + strings.Join(names, " || ") + ")"
	return p.Complete(files, twinsRun, "needs assembly: build for "+strings.Join(names, " or ")+" without -tags purego")
}
