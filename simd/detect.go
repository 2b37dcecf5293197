package simd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
)

const capVariable = "SIMDOP_MAX_TARGET"

// ErrUnsupported is wrapped by every error of [Target.Check].
var ErrUnsupported = errors.New("not usable")

// An unsupportedError is a target that may not run here.
type unsupportedError struct{ target, reason string }

func (e *unsupportedError) Error() string {
	return fmt.Sprintf("%s is %v: %s", e.target, ErrUnsupported, e.reason)
}

func (e *unsupportedError) Unwrap() error { return ErrUnsupported }

// Reason is the cause alone, for the builder's report.
func (e *unsupportedError) Reason() string { return e.reason }

// A verdict says which targets one machine may run.
type verdict struct {
	usable    []Target // best first
	supported []Target // those that are no tier
	ruledOut  map[Target]error
	limit     Target // Auto if there is none
	warning   string
}

// decide is the whole decision, as a pure function of an architecture, its
// extensions and the value of SIMDOP_MAX_TARGET. The vendor plays no part.
func decide(arch string, has func(extensionRow) bool, limit string) verdict {
	v := verdict{ruledOut: map[Target]error{}}
	native := func(r row) bool { return r.arch == "" || r.arch == arch }
	limit = strings.TrimSpace(limit)
	if limit != "" {
		if r, ok := lookup(limit); ok && native(r) {
			v.limit = r.target
		} else {
			v.warning = fmt.Sprintf("simd: ignoring %s=%q: the targets of %s are %s", capVariable, limit, arch, names(native))
		}
	}
	aboveLimit := v.limit != Auto
	for _, r := range table {
		aboveLimit = aboveLimit && r.target != v.limit
		var reason string
		switch missing := r.firstMissing(has); {
		case !native(r):
			reason = fmt.Sprintf("it needs %s, and this is %s", r.arch, arch)
		case missing != "":
			reason = missing + " is missing or turned off"
		case aboveLimit:
			reason = fmt.Sprintf("%s is %s", capVariable, limit)
		default:
			v.usable = append(v.usable, r.target)
			if !r.isTier() {
				v.supported = append(v.supported, r.target)
			}
			continue
		}
		v.ruledOut[r.target] = &unsupportedError{r.name, reason}
	}
	return v
}

// firstMissing names an extension that r needs and a CPU lacks, as GODEBUG does. It is empty if there is none.
func (r row) firstMissing(has func(extensionRow) bool) string {
	rows := extensions()
	for _, name := range r.needs() {
		if e := findExtension(rows, r.arch, name); !has(e) {
			return cmp.Or(e.godebug, name)
		}
	}
	return ""
}

var host = sync.OnceValue(func() verdict {
	v := decide(runtime.GOARCH, func(e extensionRow) bool { return e.present }, os.Getenv(capVariable))
	if v.warning != "" {
		fmt.Fprintln(os.Stderr, v.warning)
	}
	return v
})

// Best returns the first of [Supported].
func Best() Target { return host().supported[0] }

// Supported returns the targets that this process may run, best first.
// The last is always [Scalar].
func Supported() []Target { return slices.Clone(host().supported) }

// Pick returns the best of among that may run here, or else [Scalar]. Their order
// does not matter, and [Auto] stands for [Best]. A dispatcher gives it the targets
// that it has code for.
func Pick(among ...Target) Target { return host().pick(among) }

func (v verdict) pick(among []Target) Target {
	for _, t := range v.usable {
		if slices.Contains(among, t) || t == v.supported[0] && slices.Contains(among, Auto) {
			return t
		}
	}
	return Scalar
}

// Check returns nil if t is [Auto], one of [Supported] or a tier that may run here, and
// otherwise an error naming what rules it out.
func (t Target) Check() error {
	r, ok := t.row()
	if !ok {
		return &unsupportedError{t.String(), "there is no such target"}
	}
	return host().ruledOut[r.target]
}
