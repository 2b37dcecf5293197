// Package target says how C spells each architecture and each target. All that is
// particular to a target follows from its row in package simd.
package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/simd"
)

// An Arch is an architecture that has targets of its own.
type Arch struct {
	Macro      string // tells C code that it is compiled for this one
	Triple     string // starts the name of a cross compiler
	Baseline   string // the flag for what every CPU has
	Intrinsics string // their header

	extensionMacro string // the format of the macro that shows an extension
}

// Archs has them by their GOARCH.
var Archs = map[string]Arch{
	"amd64": {"__x86_64__", "x86_64-linux-gnu", "-march=x86-64", "immintrin.h", "__%s__"},
	"arm64": {"__aarch64__", "aarch64-linux-gnu", "-march=armv8-a", "arm_neon.h", "__ARM_FEATURE_%s"},
}

// ArchsOf returns the GOARCH of each of targets, once. [simd.Scalar] alone stands for all.
func ArchsOf(targets []simd.Target) (archs []string) {
	for _, t := range targets {
		if t.Arch() != "" && !slices.Contains(archs, t.Arch()) {
			archs = append(archs, t.Arch())
		}
	}
	if archs == nil {
		return ArchsOf(simd.All())
	}
	return archs
}

// Known lists the tiers and the other targets.
func Known() []simd.Target { return append(simd.Tiers(), simd.All()...) }

// Resolve turns [simd.Auto] into the best target, and refuses a value that is none.
func Resolve(t simd.Target) (simd.Target, error) {
	if t == simd.Auto {
		return simd.Best(), nil
	}
	if !slices.Contains(Known(), t) {
		return t, fmt.Errorf("%w %v", simd.ErrUnknownTarget, t)
	}
	return t, nil
}

// Macro returns the one that t's define sets.
func Macro(t simd.Target) string { return strings.TrimPrefix(t.Define(), "-D") }

// March returns the flag for the least CPU that runs t on an architecture.
func March(arch string, t simd.Target) string {
	if march := t.Spec().March; march != "" {
		return "-march=" + march
	}
	return Archs[arch].Baseline
}

// Extensions returns a compiler's names for all that t's flags turn on.
func Extensions(t simd.Target) (names []string) {
	for _, e := range t.Spec().Extensions {
		if e.InC != "" {
			names = append(names, e.InC)
		}
	}
	return names
}

// ExtensionMacro returns what a compiler defines for one of those.
func ExtensionMacro(t simd.Target, name string) string {
	return fmt.Sprintf(Archs[t.Arch()].extensionMacro, strings.ToUpper(strings.ReplaceAll(name, ".", "_")))
}

// Pragma returns t as gcc's target pragma takes it, or "" if it needs none.
func Pragma(t simd.Target) string {
	spec := t.Spec()
	if spec.March != "" {
		return "arch=" + spec.March
	}
	return spec.Attribute
}
