package gen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/simd"
)

// What C compilers call each architecture that has targets of its own.
var (
	// ArchMacros tell C code which one it is compiled for.
	ArchMacros = map[string]string{"amd64": "__x86_64__", "arm64": "__aarch64__"}
	// Triples start the names of cross compilers.
	Triples = map[string]string{"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
	// Baselines are the flags for what every CPU has.
	Baselines = map[string]string{"amd64": "-march=x86-64", "arm64": "-march=armv8-a"}

	intrinsicHeaders = map[string]string{"amd64": "immintrin.h", "arm64": "arm_neon.h"}
)

// Known lists the tiers and the other targets.
func Known() []simd.Target { return append(simd.Tiers(), simd.All()...) }

// TierMacro is what C code sees beside a tier's define, and empty for other targets.
func TierMacro(t simd.Target) string {
	if t.Parent() == t {
		return ""
	}
	return "SIMDOP_" + strings.ToUpper(t.String())
}

const dotProductArch = "armv8.2-a+dotprod"

// March returns the flag for the least CPU that runs t on an architecture.
func March(arch string, t simd.Target) string {
	if t == simd.NEONDot {
		return "-march=" + dotProductArch
	}
	return Baselines[arch]
}

// Extensions returns t's features, and those that compilers turn on with them.
func Extensions(t simd.Target) []string {
	if t == simd.NEONDot {
		return strings.Fields("atomics crc32 qrdmx dotprod")
	}
	features := t.Features()
	if slices.Contains(features, "avx") {
		return append(strings.Fields("sse sse2 sse3 ssse3 sse4.1 sse4.2 popcnt"), features...)
	}
	return features
}

// extensionMacros are what a compiler defines under t's flags.
func extensionMacros(t simd.Target) (macros []string) {
	form := map[string]string{"amd64": "__%s__", "arm64": "__ARM_FEATURE_%s"}[t.Arch()]
	for _, name := range Extensions(t) {
		macros = append(macros, fmt.Sprintf(form, strings.ToUpper(strings.ReplaceAll(name, ".", "_"))))
	}
	return macros
}

// pragmaTarget is t as a compiler's target attribute takes it, or empty if it needs none.
func pragmaTarget(compiler string, t simd.Target) string {
	if t == simd.NEONDot {
		return map[string]string{"gcc": "arch=" + dotProductArch, "clang": "dotprod,lse,crc,rdm"}[compiler]
	}
	return strings.Join(t.Features(), ",")
}
