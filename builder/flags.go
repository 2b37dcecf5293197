package builder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/simd"
)

// Flags returns the arguments that compile C for t: ours, then CFLAGS, then extra.
//
// They hold exactly one SIMD define, and no empty or blank argument; an option
// whose value is empty is left out as a whole. A flag that would take the code
// above or below t, such as -march=native, is an [ErrFlag]. An -march that names a
// CPU of t's class is left out, as is any CPU that CFLAGS names: each would add
// instructions that t is not checked for.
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

// baseFlags keep a*b+c unfused, so that all targets can give the same bits, and
// let a square root be one instruction.
var baseFlags = []string{"-O3", "-ffp-contract=off", "-fno-math-errno"}

// flagsFor checks all options against t, and returns t's flags with those that keep accepts.
func flagsFor(t simd.Target, options []option, keep func(option) bool) ([]string, error) {
	if t == simd.Auto {
		t = simd.Best()
	}
	if !slices.Contains(gen.Known(), t) {
		return nil, fmt.Errorf("%w %v", simd.ErrUnknownTarget, t)
	}
	flags := slices.Clone(baseFlags)
	for _, feature := range t.Features() {
		flags = append(flags, "-m"+feature)
	}
	if t == simd.NEONDot {
		flags = append(flags, gen.March(t.Arch(), t))
	}
	flags = append(flags, t.Define())
	if t.Parent() != t {
		flags = append(flags, "-D"+gen.TierMacro(t))
	}
	for _, o := range options {
		if text := strings.Join(o.args, ""); slices.Contains([]string{t.Define(), "-D" + gen.TierMacro(t)}, strings.TrimSuffix(text, "=1")) {
			continue
		}
		if why := conflict(t, o); why != "" {
			if o.fromEnv {
				why += " from the environment's flags"
			}
			return nil, fmt.Errorf("%w %s: it conflicts with the target %v, %s", ErrFlag, o, t, why)
		}
		if cpu, ok := o.cpu(); keep(o) && (!ok || cpuClass[cpu] == simd.Scalar && t != simd.NEONDot) {
			flags = append(flags, o.args...)
		}
	}
	return flags, nil
}
