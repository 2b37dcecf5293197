package generate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/emit"
)

// What the go command allows on a #cgo line and suits every target; see
// cmd/go/internal/work/security.go.
var (
	cgoCompiles = regexp.MustCompile(`^-(O\w*|g\w*|w|W[\w=+-]+|pedantic(-errors)?|std=\w+|pthread|f(no-)?(openmp(-simd)?|strict-aliasing|omit-frame-pointer|fast-math|inline-functions))$`)
	cgoLinks    = regexp.MustCompile(`^-(l[\w/.][\w/.+-]*|L[\pL\w/.:\\][\pL\w/.:\\ +,=~-]*|pthread|fopenmp)$`)
	macroName   = regexp.MustCompile(`^-[DU][\pL_][\pL\w]*(\([\w,. ]*\))?(=|$)`)
	searchPath  = regexp.MustCompile(`^-(I|iquote|isystem|idirafter)`)
)

// carryToCgo gives o its place in a generated package, and reports whether it has any
// effect there. Macros become lines of C, since a #cgo line refuses many values.
func carryToCgo(spec *emit.Spec, o cc.Option) (kept bool, err error) {
	text := o.Joined()
	if o.ChoosesInstructions() {
		return false, fmt.Errorf("%w %s: a generated package chooses each target's define and instructions itself", cc.ErrFlag, o)
	}
	compiles := !o.Link && cgoCompiles.MatchString(text)
	links := cgoLinks.MatchString(text)
	switch {
	case strings.HasPrefix(text, "-D") || strings.HasPrefix(text, "-U"):
		if !macroName.MatchString(text) || !bind.IsOneLine(text) {
			return false, fmt.Errorf("%w %q: a macro is a name and a value on one line, with no final backslash or open comment", cc.ErrFlag, o)
		}
		spec.Macros = append(spec.Macros, text)
	case text == "-fno-tree-vectorize":
		spec.NoVectorizer = true
	case searchPath.MatchString(text):
	case slices.Contains(cc.SignedCharFlags, text):
		return false, cc.ErrSignedChar(text)
	case slices.Contains(cc.BaseFlags, text):
		return false, nil
	case compiles || links:
		if compiles {
			spec.CFlags = append(spec.CFlags, text)
		}
		if links {
			spec.LDFlags = append(spec.LDFlags, text)
		}
	default:
		return false, fmt.Errorf("%w %s: a #cgo line cannot carry it; set it in CGO_CFLAGS or CGO_LDFLAGS, or use a pragma", cc.ErrFlag, o)
	}
	return true, nil
}

// carryToAsm is carryToCgo for an op that is compiled here, and linked with nothing.
func carryToAsm(spec *emit.Spec, o cc.Option) (kept bool, err error) {
	text := o.Joined()
	switch {
	case o.Link || cgoLinks.MatchString(text):
		return false, fmt.Errorf("%w %s: an op for --asm links no library; add its sources to the op, or generate without --asm", cc.ErrFlag, o)
	case o.Args[0] == "-include" && !o.FromEnv:
		spec.Includes = append(spec.Includes, o.Args[1])
		return true, nil
	case (strings.HasPrefix(text, "-f") || strings.HasPrefix(text, "-std=")) && !o.FromEnv:
		spec.CFlags = append(spec.CFlags, text)
		return true, nil
	}
	kept, err = carryToCgo(spec, o)
	if err != nil && !strings.HasPrefix(text, "-D") {
		err = fmt.Errorf("%w %s: an op for --asm is compiled for every target, and takes only -I, -D, -U, -include, -O, -W, -f and -std", cc.ErrFlag, o)
	}
	return kept, err
}
