package builder

import (
	"fmt"
	"strings"

	"github.com/simdop/simdop/builder/internal/cc"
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
	options, err := cc.EnvOptions("CFLAGS")
	if err != nil {
		return nil, public(err)
	}
	flags, err := cc.Flags(t, append(options, cc.ParseOptions(extra)...), func(cc.Option) bool { return true })
	return flags, public(err)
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
			return "", public(fmt.Errorf("%w %s: CGO_CFLAGS cannot quote what has both kinds of quote", ErrFlag, f))
		}
	}
	return strings.Join(flags, " "), nil
}
