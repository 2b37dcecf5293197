// Package cgo makes the files of a package that holds an op's C, for its users to compile.
//
// Each source is copied to a header, and each target has a small C file that
// turns on its instructions with a pragma and includes that header. So one package
// holds every variant, with no flag that a #cgo line would refuse.
package cgo

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// A Package is an [Op] with its functions bound.
type Package struct {
	*emit.Package
	op     *Op
	copies copies

	Prefix   string   // of every symbol
	Renamed  []string // the functions that get that
	SetsMode bool     // the op may set the floating-point mode, so each call puts it back
}

//go:embed templates
var templateFiles embed.FS

var templates = emit.ParseTemplates(templateFiles, template.FuncMap{
	"all":        simd.All,
	"known":      target.Known,
	"archs":      func() map[string]target.Arch { return target.Archs },
	"archMacro":  func(t simd.Target) string { return target.Archs[t.Arch()].Macro },
	"macro":      target.Macro,
	"pragma":     target.Pragma,
	"cFields":    cFields,
	"directives": directives,
})

// Functions returns the package's, for the templates.
func (p *Package) Functions() (list []function) {
	for _, f := range p.Funcs {
		list = append(list, function{f})
	}
	return list
}

// LinkFlags returns those of the #cgo line.
func (p *Package) LinkFlags() []string { return p.op.LinkFlags }

// HasUnsignedChar reports whether the package makes plain char unsigned.
func (p *Package) HasUnsignedChar() bool { return slices.Contains(p.CFlags, "-funsigned-char") }

// HasOwnTypes reports whether a prototype may have an enum or a struct, whose layout flags can change.
func (p *Package) HasOwnTypes() bool {
	return slices.ContainsFunc(p.Funcs, func(f emit.Function) bool { return f.Facts != nil && len(f.Facts.Types) > 0 })
}

// DispatchFile is the C file that calls the variants.
const DispatchFile = "simdop_dispatch.c"

// VariantFiles names the C file of each source for t.
func (p *Package) VariantFiles(t simd.Target) (names []string) {
	for _, f := range p.op.Files[:len(p.op.Sources)] {
		names = append(names, fmt.Sprintf("%s-%v.c", strings.TrimSuffix(p.copies[f], ".h"), t))
	}
	return names
}

// cFiles returns the C side of the package by name: as it is written, or for a trial.
func (p *Package) cFiles(isTrial bool) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, f := range p.op.Files {
		origin := f.Origin
		if isTrial {
			origin = f.Path
		}
		files[p.copies[f]] = p.copies.of(f, origin)
	}
	system := systemHeaders(p.op.Files)
	for _, t := range p.Targets {
		for i, name := range p.VariantFiles(t) {
			v := variant{Package: p, Target: t, Header: p.copies[p.op.Files[i]], Trial: isTrial, system: system}
			if files[name], err = templates.Render("variant.c", v); err != nil {
				return nil, err
			}
		}
	}
	files[DispatchFile], err = templates.Render("dispatch.c", p)
	return files, err
}

// TrialFiles returns the C side of the package, to be compiled somewhere else.
func (p *Package) TrialFiles() (map[string][]byte, error) { return p.cFiles(true) }

// Files returns all that the package is to hold.
func (p *Package) Files() (emit.Files, error) {
	files, err := p.cFiles(false)
	if err == nil {
		files["simdop_cgo.go"], err = templates.Render("cgo.go", p)
	}
	if err != nil {
		return emit.Files{}, err
	}
	return p.Complete(files, "!cgo", "needs cgo: build with CGO_ENABLED=1 and a C compiler")
}
