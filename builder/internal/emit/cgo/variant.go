package cgo

import (
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// A variant is one source compiled for one target.
type variant struct {
	*Package
	Target simd.Target
	Header string
	Trial  bool     // it is for the builder to compile, and not to keep
	system []string // the headers that the op includes, and that are not copied
}

var standardHeaders = strings.Fields("stddef.h stdint.h stdlib.h stdio.h string.h math.h")

// System lists the headers that must be read before functions are renamed and
// given a target: the standard ones that the op includes, and the intrinsics, which
// a system header of someone else's may include too.
func (v variant) System() []string {
	headers := slices.DeleteFunc(slices.Clone(standardHeaders), func(name string) bool { return !slices.Contains(v.system, name) })
	isForeign := func(name string) bool { return !slices.Contains(standardHeaders, name) }
	if arch := v.Target.Arch(); arch != "" && slices.ContainsFunc(v.system, isForeign) {
		headers = append(headers, target.Archs[arch].Intrinsics)
	}
	return headers
}

// UnsignedChar is the C that goes with that flag, if the package has it.
func (v variant) UnsignedChar() string {
	if v.HasUnsignedChar() {
		return include.UnsignedChar
	}
	return ""
}

// HasMath reports whether the op includes math.h.
func (v variant) HasMath() bool { return slices.Contains(v.system, "math.h") }

// ExtensionMacros are what a compiler defines under the target's flags.
func (v variant) ExtensionMacros() (macros []string) {
	for _, name := range target.Extensions(v.Target) {
		macros = append(macros, target.ExtensionMacro(v.Target, name))
	}
	return macros
}

// GateMacros are those of them that an older clang needs before it declares their intrinsics.
func (v variant) GateMacros() (macros []string) {
	for _, e := range v.Target.Spec().Extensions {
		if e.GatesIntrinsics {
			macros = append(macros, target.ExtensionMacro(v.Target, e.InC))
		}
	}
	return macros
}

// directives returns the lines of C that do what a -D or a -U does.
func directives(flag string) string {
	name, value, hasValue := strings.Cut(flag[2:], "=")
	undefine := "#undef " + strings.Split(name, "(")[0]
	if flag[1] == 'U' {
		return undefine
	}
	if !hasValue {
		value = "1"
	}
	return strings.TrimSpace(undefine + "\n#define " + name + " " + value)
}
