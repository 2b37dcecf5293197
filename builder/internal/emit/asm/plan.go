package asm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/simd"
)

// A plan is what the two files of one architecture hold. Its exported names are for the template.
type plan struct {
	*emit.Package
	Arch     Arch
	Groups   []*group
	WithData *group // the one that has a block, or nil
}

// A group is functions that share an image, and so a frame.
type group struct {
	link.Group
	Symbols     []string // of its images
	Functions   []function
	Constructor *function // calls any of the constructors; nil if there are none
	frame       int
}

// A function is an export on one architecture.
type function struct {
	emit.Function
	entries []link.Entry // one for each variant
	use     stackUse
}

func newPlan(p *emit.Package, a Arch) plan {
	result := plan{Package: p, Arch: a}
	for _, linked := range a.Groups {
		g := newGroup(p, linked, a.Targets)
		for _, f := range g.trampolines() {
			g.frame = max(g.frame, architectures[a.Name].frame(f, g.Span))
		}
		result.Groups = append(result.Groups, g)
		if g.BlockSize() > 0 {
			result.WithData = g
		}
	}
	return result
}

func newGroup(p *emit.Package, linked link.Group, targets []simd.Target) *group {
	g := &group{Group: linked}
	for i, export := range linked.Exports {
		var entries []link.Entry
		for _, image := range linked.Images {
			entries = append(entries, image.Entries[i])
		}
		g.Functions = append(g.Functions, function{p.Funcs[export], entries, stackUseOf(entries)})
	}
	name := "_shared"
	if len(g.Functions) == 1 {
		name = g.Functions[0].GoName
	}
	for _, t := range targets {
		g.Symbols = append(g.Symbols, fmt.Sprintf("simdop%s_%v", name, t))
	}
	var constructors []link.Entry
	for _, image := range linked.Images {
		constructors = append(constructors, image.Constructors...)
	}
	if constructors != nil {
		g.Constructor = &function{emit.Function{GoName: "_constructor"}, constructors, stackUseOf(constructors)}
	}
	return g
}

func (g *group) trampolines() []function {
	if g.Constructor == nil {
		return g.Functions
	}
	return append(slices.Clone(g.Functions), *g.Constructor)
}

// BlockSize is that of the variant with the most data.
func (g *group) BlockSize() (size int) {
	for _, image := range g.Images {
		size = max(size, image.Block.Size)
	}
	return size
}

// BlockAlign is what the address of a block is a multiple of.
func (*group) BlockAlign() int { return link.MaxAlign }

func (p plan) any(has func(function) bool) bool {
	return slices.ContainsFunc(p.Groups, func(g *group) bool { return slices.ContainsFunc(g.trampolines(), has) })
}

func (p plan) HasExtensions() bool {
	return slices.ContainsFunc(p.Arch.Variants(), func(v Variant) bool { return len(v.Extensions) > 0 })
}

func (p plan) SetsMode() bool { return p.any(function.SetsMode) }
func (p plan) CanFail() bool  { return p.any(function.CanFail) }
func (p plan) HasLong() bool  { return p.any(func(f function) bool { return f.IsLong }) }

// SetsMode reports whether f may set the floating-point mode.
func (f function) SetsMode() bool { return f.use.setsMode }

// CanFail reports whether f's trampoline has a context, and returns a failure beside its result.
func (f function) CanFail() bool { return f.use.hasContext }

// Limit is the most stack that a call may take.
func (f function) Limit() int { return f.use.limit }

// Bytes spells the size of a call's slices and strings together.
func (f function) Bytes() string {
	terms := []string{}
	for _, p := range f.Params {
		if p.Bound != nil {
			terms = append(terms, strings.TrimPrefix(fmt.Sprintf("%d*len(%s)", p.Type.Size, p.Name), "1*"))
		}
	}
	if len(terms) == 0 {
		return "0"
	}
	return strings.Join(terms, "+")
}

// A goCall is a call of one of f's trampolines, which prefix names.
type goCall struct {
	function
	Package, Prefix string
}

func (f function) Call(pkg, prefix string) goCall { return goCall{f, pkg, prefix} }

// Caller starts the message of a panic.
func (c goCall) Caller() string {
	if c.Name == "" {
		return c.Package + ": a constructor"
	}
	return c.Package + "." + c.GoName
}
