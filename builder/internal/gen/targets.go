package gen

import (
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

// Extensions returns t's features, and those that compilers turn on with them.
func Extensions(t simd.Target) []string {
	features := t.Features()
	if slices.Contains(features, "avx") {
		return append(strings.Fields("sse sse2 sse3 ssse3 sse4.1 sse4.2 popcnt"), features...)
	}
	return features
}

// extensionMacros are what a compiler defines under t's flags.
func extensionMacros(t simd.Target) (macros []string) {
	for _, name := range Extensions(t) {
		macros = append(macros, "__"+strings.ToUpper(strings.ReplaceAll(name, ".", "_"))+"__")
	}
	return macros
}
