package builder

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/simdop/simdop/simd"
)

// Flags returns the arguments that compile C for t: ours, then CFLAGS, then extra.
//
// They hold exactly one SIMD define, and no empty or blank argument; an option
// whose value is empty is left out as a whole. A flag that would take the code
// above or below t, such as -march=native, is an [ErrFlag].
func Flags(t simd.Target, extra ...string) ([]string, error) {
	options, err := envOptions("CFLAGS")
	if err != nil {
		return nil, prefix(err)
	}
	flags, err := flagsFor(t, append(options, parseOptions(extra)...), func(option) bool { return true })
	return flags, prefix(err)
}

// CgoFlags returns [Flags] as a value for CGO_CFLAGS.
//
// That variable also compiles runtime/cgo, so the whole binary then needs t. Use
// it for binaries that stay on the machine, and [Builder.Generate] for others.
func CgoFlags(t simd.Target, extra ...string) (string, error) {
	flags, err := Flags(t, extra...)
	if err != nil {
		return "", err
	}
	// The go command sees a quote only at the start of a field, and has no escapes.
	for i, f := range flags {
		switch {
		case !strings.ContainsAny(f, " \t\r\n") && !strings.ContainsAny(f[:1], `'"`):
		case !strings.Contains(f, `'`):
			flags[i] = `'` + f + `'`
		case !strings.Contains(f, `"`):
			flags[i] = `"` + f + `"`
		default:
			return "", prefix(fmt.Errorf("%w %s: CGO_CFLAGS cannot quote what has both kinds of quote", ErrFlag, f))
		}
	}
	return strings.Join(flags, " "), nil
}

var allTargets, _ = simd.ParseTargets("all")

// baseFlags keep a*b+c unfused, so that all targets can give the same bits, and
// let a square root be one instruction.
var baseFlags = []string{"-O3", "-ffp-contract=off", "-fno-math-errno"}

// flagsFor checks all options against t, and returns t's flags with those that keep accepts.
func flagsFor(t simd.Target, options []option, keep func(option) bool) ([]string, error) {
	if t == simd.Auto {
		t = simd.Best()
	}
	if !slices.Contains(allTargets, t) {
		return nil, fmt.Errorf("%w %v", simd.ErrUnknownTarget, t)
	}
	flags := slices.Clone(baseFlags)
	for _, feature := range t.Features() {
		flags = append(flags, "-m"+feature)
	}
	flags = append(flags, t.Define())
	for _, o := range options {
		if text := strings.Join(o.args, ""); text == t.Define() || text == t.Define()+"=1" {
			continue
		}
		if why := conflict(t, o); why != "" {
			if o.fromEnv {
				why += " from the environment's flags"
			}
			return nil, fmt.Errorf("%w %s: it conflicts with the target %v, %s", ErrFlag, o, t, why)
		}
		if keep(o) {
			flags = append(flags, o.args...)
		}
	}
	return flags, nil
}

// withinTarget gives each -march whose code runs wherever one of these targets does.
var withinTarget = map[string]simd.Target{
	"x86-64": simd.Scalar, "armv8-a": simd.Scalar, "rv64gc": simd.Scalar, "generic": simd.Scalar,
	"x86-64-v2": simd.AVX2, "x86-64-v3": simd.AVX2, "nocona": simd.AVX2, "core2": simd.AVX2, "nehalem": simd.AVX2, "haswell": simd.AVX2,
	"x86-64-v4": simd.AVX512, "skylake-avx512": simd.AVX512,
}

var (
	extension    = regexp.MustCompile(`^(s?sse[34].*|avx.*|amx.*|fma4?|f16c|xop|bmi2?|tbm|abm|popcnt|lzcnt|movbe|adx|v?aes|v?pclmul.*|sha|gfni)$`)
	impliedByAVX = strings.Fields("sse sse2 sse3 ssse3 sse4 sse4.1 sse4.2 popcnt")
)

// conflict says why o cannot go with t, if it cannot.
func conflict(t simd.Target, o option) string {
	const tooMuch = "whose CPUs may lack what it turns on; remove it"
	for _, other := range allTargets {
		macro := strings.TrimPrefix(other.Define(), "-D")
		if strings.Contains(o.String(), macro) && regexp.MustCompile(`(^|[ ,])-[DU][ ,]*`+macro+`\b`).MatchString(o.String()) {
			return "which sets the one SIMD define itself; remove it"
		}
	}
	has := t.Features()
	if slices.Contains(has, "avx") {
		has = append(has, impliedByAVX...)
	}
	switchName, isMachine := strings.CutPrefix(o.args[0], "-m")
	key, cpu, _ := strings.Cut(switchName, "=")
	off, isOff := strings.CutPrefix(switchName, "no-")
	switch least, known := withinTarget[cpu]; {
	case !isMachine:
	case key == "arch" || key == "cpu":
		if !known || slices.ContainsFunc(least.Features(), func(f string) bool { return !slices.Contains(has, f) }) {
			return tooMuch
		}
	case isOff && slices.Contains(has, off):
		return "which needs what it turns off; remove it"
	case extension.MatchString(switchName) && !slices.Contains(has, switchName):
		return tooMuch
	}
	return ""
}
