package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/simd"
)

// Generate writes to dir a Go package named pkg, with a length-checked function
// for each of op's that is marked SIMDOP_EXPORT. The package builds with plain
// go build, and picks the best of targets at run time. No targets means all of
// them, and [simd.Scalar] is always there.
//
// The output is the same on every run. Generate replaces only files that it has
// written, and writes nothing unless the variants of the compiler's architecture
// compile. With no compiler it logs that they are unchecked.
func (b *Builder) Generate(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	return prefix(b.generate(ctx, op, dir, pkg, targets))
}

func (b *Builder) generate(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	j, err := newJob(op)
	if err != nil {
		return err
	}
	spec := gen.Spec{Dir: dir, Package: pkg, Sources: j.sources, IncludeDirs: j.includeDirs(), Logf: b.logf}
	if spec.Targets, err = variants(targets); err != nil {
		return err
	}
	for _, o := range j.options {
		if err := carry(&spec, o); err != nil && o.fromEnv {
			b.logf("leaving out the environment's %v", err)
		} else if err != nil {
			return err
		}
	}
	p, err := gen.Read(spec)
	if err != nil {
		return err
	}
	tc, err := b.toolchain(ctx, j.options)
	if err == nil {
		err = tc.check(ctx, p)
	}
	if errors.Is(err, ErrNoCompiler) && len(b.CC) == 0 && isBlank(os.Getenv("CC")) {
		b.logf("the C code is unchecked: %v", err)
	} else if err != nil {
		return err
	}
	return p.Write(func(path string, content []byte) error { return replaceFile(path, content, 0o666) })
}

// variants returns the targets of a package, in the order of the table.
func variants(targets []simd.Target) ([]simd.Target, error) {
	wanted := map[simd.Target]bool{simd.Scalar: true}
	for _, t := range targets {
		if t == simd.Auto {
			t = simd.Best()
		}
		if wanted[t] = true; !slices.Contains(allTargets, t) {
			return nil, fmt.Errorf("%w %v", simd.ErrUnknownTarget, t)
		}
	}
	return slices.DeleteFunc(slices.Clone(allTargets), func(t simd.Target) bool { return len(targets) > 0 && !wanted[t] }), nil
}

// What the go command allows on a #cgo line and suits every target; see
// cmd/go/internal/work/security.go.
var (
	cgoCompiles = regexp.MustCompile(`^-(O\w*|g\w*|w|W[\w=+-]+|pedantic(-errors)?|std=\w+|pthread|f(no-)?(openmp(-simd)?|strict-aliasing|omit-frame-pointer|fast-math|inline-functions))$`)
	cgoLinks    = regexp.MustCompile(`^-([lL][\w/.][\w/.+-]*|pthread|fopenmp)$`)
	searchPath  = regexp.MustCompile(`^-(I|iquote|isystem|idirafter)`)
)

// carry gives o its place in a generated package. Macros become lines of C, since
// a #cgo line refuses many values.
func carry(spec *gen.Spec, o option) error {
	text := strings.Join(o.args, "")
	if why := conflict(simd.Scalar, o); why != "" {
		return fmt.Errorf("%w %s: a generated package chooses each target's define and instructions itself", ErrFlag, o)
	}
	switch compiles, links := !o.link && cgoCompiles.MatchString(text), cgoLinks.MatchString(text); {
	case strings.HasPrefix(text, "-D") || strings.HasPrefix(text, "-U"):
		spec.Macros = append(spec.Macros, text)
	case searchPath.MatchString(text) || slices.Contains(baseFlags, text):
	case compiles || links:
		if compiles {
			spec.CFlags = append(spec.CFlags, text)
		}
		if links {
			spec.LDFlags = append(spec.LDFlags, text)
		}
	default:
		return fmt.Errorf("%w %s: a #cgo line cannot carry it; set it in CGO_CFLAGS or CGO_LDFLAGS, or use a pragma", ErrFlag, o)
	}
	return nil
}

// check compiles and links p's C files as go build would.
func (tc *toolchain) check(ctx context.Context, p *gen.Package) error {
	dir, err := os.MkdirTemp("", "simdop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	sources, err := p.WriteC(dir, tc.hasArchOf)
	if err != nil {
		return err
	}
	flags := slices.Concat(tc.machine, []string{"-Werror=implicit-function-declaration"}, p.CFlags)
	err = tc.link(ctx, filepath.Join(dir, "check.out"), flags, sources, p.LinkFlags())
	if e, ok := errors.AsType[*CompileError](err); ok && regexp.MustCompile(`multiple definition|duplicate symbol`).MatchString(e.Output) {
		return fmt.Errorf("a global that is not static would be defined once for each target; make it static: %w", err)
	}
	return err
}
