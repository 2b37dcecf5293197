package simd

import (
	"slices"
	"strings"
)

// A Spec is what a tool needs to know of a target, to compile or generate code for it.
type Spec struct {
	Constant   string      // its name in this package
	TierMacro  string      // what C code sees beside a tier's define; empty for other targets
	March      string      // what follows -march=; empty if the architecture's baseline and [Target.Features] do
	Attribute  string      // it, in clang's target attribute; empty if it needs none
	Highway    string      // the one of Highway's targets that goes with it; empty for the baseline's
	Extensions []Extension // all that it has beyond the baseline
}

// Spec returns t's. A value that is no target gets that of [Scalar].
func (t Target) Spec() Spec {
	r, _ := t.row()
	spec := Spec{Constant: r.constant, March: r.march, Attribute: r.attribute, Highway: r.highway}
	if r.isTier() {
		spec.TierMacro = "SIMDOP_" + strings.ToUpper(r.name)
	}
	if r.march == "" {
		spec.Attribute = strings.Join(t.Features(), ",")
	}
	needs := r.needs()
	for _, e := range extensions() {
		if e.arch == r.arch && slices.Contains(needs, e.Name) {
			spec.Extensions = append(spec.Extensions, e.Extension)
		}
	}
	return spec
}

// Features returns what a C compiler must enable for t, spelled as gcc and
// clang spell it after -m and in a target attribute. A target that takes an -march has none.
func (t Target) Features() (names []string) {
	r, _ := t.row()
	if r.march != "" {
		return nil
	}
	rows := extensions()
	for name := range strings.FieldsSeq(r.extensions) {
		names = append(names, findExtension(rows, r.arch, name).InC)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}
