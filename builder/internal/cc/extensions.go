package cc

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// This file keeps the instructions of a library within those of its target. It
// judges each flag by its name, and then asks the compiler what is turned on.

// cpuClass gives, for each -march that may be asked for, the least target that it
// goes with. Those of Scalar are an architecture's baseline.
var cpuClass = map[string]simd.Target{
	"x86-64": simd.Scalar, "armv8-a": simd.Scalar, "rv64gc": simd.Scalar, "generic": simd.Scalar,
	"x86-64-v2": simd.AVX2, "x86-64-v3": simd.AVX2, "nocona": simd.AVX2, "core2": simd.AVX2, "nehalem": simd.AVX2, "haswell": simd.AVX2,
	"x86-64-v4": simd.AVX512, "skylake-avx512": simd.AVX512,
}

// The extensions that a compiler may use unasked: x86's as they follow -m, and
// Arm's as they follow __ARM_FEATURE_.
var (
	x86Extension = regexp.MustCompile(`^(s?sse[34].*|avx.*|amx.*|apx.*|fma4?|f16c|xop|bmi2?|tbm|abm|popcnt|lzcnt|movbe|adx|prfchw|3dnow.*|v?aes|v?pclmul.*|sha|gfni)$`)
	armExtension = regexp.MustCompile(`^(ATOMICS|BF16|COMPLEX|CRC32|CRYPTO|CSSC|DOTPROD|FP16_.*|FRINT|JCVT|MATMUL_INT8|MOPS|QRDMX|RCPC|SHA3|SME|SVE)$`)
)

// cpu returns the value of an -march or an -mcpu.
func (o Option) cpu() (string, bool) {
	name, cpu, _ := strings.Cut(o.Args[0], "=")
	return cpu, name == "-march" || name == "-mcpu"
}

// ChoosesInstructions reports whether o has a say in which instructions are used, or sets a target's define.
func (o Option) ChoosesInstructions() bool {
	_, namesCPU := o.cpu()
	return namesCPU || conflict(simd.Scalar, o) != ""
}

// conflict says why o cannot go with t, if it cannot.
func conflict(t simd.Target, o Option) string {
	const tooMuch = "whose CPUs may lack what it turns on; remove it"
	for _, other := range target.Known() {
		macro := cmp.Or(other.Spec().TierMacro, target.Macro(other))
		if strings.Contains(o.String(), macro) && regexp.MustCompile(`(^|[ ,])-[DU][ ,]*`+macro+`\b`).MatchString(o.String()) {
			return "which sets the one SIMD define itself; remove it"
		}
	}
	has := target.Extensions(t)
	if cpu, ok := o.cpu(); ok {
		// The environment's CPU is a distribution's baseline, and no request.
		least, known := cpuClass[cpu]
		if o.FromEnv && cpu != "native" || known && !slices.ContainsFunc(least.Features(), func(f string) bool { return !slices.Contains(has, f) }) {
			return ""
		}
		return tooMuch
	}
	name, isMachine := strings.CutPrefix(o.Args[0], "-m")
	if !isMachine {
		return ""
	}
	if strings.HasSuffix(name, "sse4") { // the compilers' name for both halves
		name += ".2"
	}
	if off, ok := strings.CutPrefix(name, "no-"); ok && slices.Contains(has, off) {
		return "which needs what it turns off; remove it"
	}
	if x86Extension.MatchString(name) && !slices.Contains(has, name) {
		return tooMuch
	}
	return ""
}

// beyond lists the extensions that a compiler's macros show, and that t lacks.
func (m macros) beyond(t simd.Target) (extensions []string) {
	for macro := range m {
		if "-D"+macro == t.Define() {
			continue
		}
		x86 := strings.ReplaceAll(strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(macro, "__"), "__")), "_", ".")
		if m.defines("__x86_64__") && strings.HasSuffix(macro, "__") && x86Extension.MatchString(x86) && !slices.Contains(target.Extensions(t), x86) {
			extensions = append(extensions, x86)
		}
		// Every CPU that runs macOS on arm64 has what Apple's compiler assumes.
		if arm, ok := strings.CutPrefix(macro, "__ARM_FEATURE_"); ok && m.defines("__aarch64__") && !m.defines("__APPLE__") && armExtension.MatchString(arm) &&
			!slices.Contains(target.Extensions(t), strings.ToLower(arm)) {
			extensions = append(extensions, strings.ToLower(arm))
		}
	}
	slices.Sort(extensions)
	return extensions
}

// Baseline returns the flag, if one is needed, that takes back the CPU that the
// compiler assumes by default or is given in CC.
func (tc *Toolchain) Baseline(t simd.Target) []string {
	if len(tc.beyond(simd.Scalar)) == 0 {
		return nil
	}
	return []string{target.March(tc.Arch(), t)}
}

// CheckExtensions asks the compiler what flags turn on, and refuses what t lacks.
func (w *Workspace) CheckExtensions(ctx context.Context, t simd.Target, flags []string) error {
	m, err := w.predefined(ctx, flags)
	if extensions := m.beyond(t); err == nil && len(extensions) > 0 {
		return fmt.Errorf("%w: %s turns on %s, which a CPU of the target %v may lack; remove the -m flag from CC, its wrapper or the response file",
			ErrFlag, shellquote.Join(w.CC...), strings.Join(extensions, ", "), t)
	}
	return err
}

// NoVectorizer is for a source in which gcc's vectorizer would fuse.
var NoVectorizer = []string{"-fno-tree-loop-vectorize", "-fno-tree-slp-vectorize"}

// Fuses reports whether the code for source would have a fused multiply with
// alternating adds and subtractions. gcc's vectorizer makes these, as for a complex
// product, in spite of -ffp-contract=off, and no flag turns only that off.
func (w *Workspace) Fuses(ctx context.Context, t simd.Target, flags []string, source string) (bool, error) {
	if !w.canFuse(t) {
		return false, nil
	}
	assembly, err := w.Invoke(ctx, slices.Concat(flags, []string{"-w", "-g0", "-fno-lto", "-S"}, asInput(source)), nil, "fused.s")
	return fusedInstruction.Match(assembly), err
}

func (tc *Toolchain) canFuse(t simd.Target) bool {
	return tc.Family() == "gcc" && slices.Contains(t.Features(), "fma")
}

var fusedInstruction = regexp.MustCompile(`\tvfm(addsub|subadd)`)

// LogFusion says that a source gets [NoVectorizer].
func (l Log) LogFusion(source string) {
	l.Logf("gcc's vectorizer is turned off for %s: it would fuse a multiply and an add, and the targets' bits would differ", source)
}
