package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/simd"
)

// Generate writes to dir a cgo package named pkg, with a length-checked function
// for each of op's that is marked SIMDOP_EXPORT. The package builds with plain
// go build, and picks the best of targets at run time. No targets means
// [simd.All], and [simd.Scalar] is always there.
//
// The output is the same on every run. Generate replaces only files that it has
// written, and writes nothing unless the variants compile. It logs those that it
// has no compiler to check.
func (b *Builder) Generate(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	return prefix(b.generate(ctx, op, dir, pkg, targets))
}

func (b *Builder) generate(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	j, spec, err := b.specify(ctx, op, dir, pkg, targets, carry)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(j.sources, cdecl.IsCXX); i >= 0 {
		return fmt.Errorf("%s is C++, and a cgo package holds only C; generate with --asm, or build a library", j.sources[i])
	}
	tc, noCompiler := b.toolchain(ctx, j.options)
	if noCompiler != nil && (!errors.Is(noCompiler, ErrNoCompiler) || len(b.CC) > 0 || !isBlank(os.Getenv("CC"))) {
		return noCompiler
	}
	p, err := gen.ReadCgo(spec)
	if err != nil {
		return err
	}
	// Prototypes that can be read as they are written need no compiler.
	err = p.BindAsWritten()
	if err != nil && noCompiler == nil {
		err = tc.bindOnEachTarget(ctx, &spec, p)
	}
	if err != nil {
		return err
	}
	if noCompiler != nil {
		b.logf("the C code is unchecked: %v", noCompiler)
	} else if err := tc.check(ctx, p); err != nil {
		return err
	}
	return p.Write()
}

// bindOnEachTarget asks a compiler for each architecture what the prototypes mean, and binds them.
func (tc *toolchain) bindOnEachTarget(ctx context.Context, spec *gen.Spec, p *gen.Cgo) error {
	var variants [][]cdecl.Decl
	archs := architectures(spec.Targets)
	if archs[0] != tc.arch() {
		slices.Reverse(archs) // its own first
	}
	for _, arch := range archs {
		compiler := tc
		if tc.arch() != arch {
			var err error
			if compiler, err = tc.toolchainFor(ctx, arch, spec.Sources); err != nil {
				noCross := fmt.Errorf("the op's types must be checked for each architecture of its targets: %w", err)
				if len(variants) == 0 {
					return noCross
				}
				// A fault that the variants so far show comes first, since a cross compiler would not mend it.
				return cmp.Or(p.Bind(cdecl.Across(variants...)), noCross)
			}
		}
		for _, t := range slices.DeleteFunc(slices.Clone(spec.Targets), func(t simd.Target) bool { return !compiler.hasArchOf(t) }) {
			var exports []cdecl.Decl
			err := compiler.inWorkspace(func(w *workspace) error {
				flags := w.sourceFlags(spec, t)
				for _, source := range spec.Sources {
					u, err := w.preprocess(ctx, flags, source)
					if err == nil {
						u.Exports = cdecl.WithoutMark(u.Exports, cdecl.MarkStack)
						_, err = w.ask(ctx, flags, &u)
					}
					if err != nil {
						return err
					}
					exports = append(exports, u.Exports...)
				}
				return nil
			})
			if err != nil {
				return fmt.Errorf("for %v on %s: %w", t, arch, err)
			}
			variants = append(variants, exports)
		}
	}
	return p.Bind(cdecl.Across(variants...))
}

// sourceFlags let a source of a cgo package be read as the variant of t would read it.
func (w *workspace) sourceFlags(spec *gen.Spec, t simd.Target) []string {
	flags, _ := flagsFor(t, nil, nil) // specify has checked t
	return slices.Concat(w.machine, flags, w.baseline(t), spec.Flags(), []string{"-I" + w.dir})
}

// specify checks what both kinds of package take. carry gives each option its place.
func (b *Builder) specify(ctx context.Context, op Op, dir, pkg string, targets []simd.Target, carry func(*gen.Spec, option) (bool, error)) (j *job, spec gen.Spec, err error) {
	if j, err = newJob(op); err != nil {
		return nil, spec, err
	}
	spec = gen.Spec{Dir: dir, Name: pkg, Sources: j.sources, IncludeDirs: j.includeDirs(), CheckOnly: gen.IsCheckOnly(ctx), Logf: b.logf}
	if spec.Targets, err = variants(targets); err != nil {
		return nil, spec, err
	}
	for _, o := range j.options {
		switch kept, err := carry(&spec, o); {
		case err != nil && !o.fromEnv:
			return nil, spec, err
		case err != nil:
			b.logf("leaving out the environment's %v", err)
		case kept && o.fromEnv:
			b.logf("the environment's %v goes into the package; unset CFLAGS and LDFLAGS to keep it out", o)
		}
	}
	for _, flag := range spec.CFlags {
		if slices.Contains([]string{"-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-fassociative-math"}, flag) {
			b.logf("warning: %s lets the compiler reorder arithmetic, so the targets' bits will differ", flag)
		}
	}
	return j, spec, spec.Validate()
}

// variants returns the targets of a package, in the order of the table.
func variants(targets []simd.Target) ([]simd.Target, error) {
	if len(targets) == 0 {
		return simd.All(), nil
	}
	wanted := map[simd.Target]bool{simd.Scalar: true}
	for _, t := range targets {
		if t == simd.Auto {
			t = simd.Best()
		}
		wanted[t] = true
		if !slices.Contains(gen.Known(), t) {
			return nil, fmt.Errorf("%w %v", simd.ErrUnknownTarget, t)
		}
	}
	return slices.DeleteFunc(gen.Known(), func(t simd.Target) bool { return !wanted[t] }), nil
}

// What the go command allows on a #cgo line and suits every target; see
// cmd/go/internal/work/security.go.
var (
	cgoCompiles = regexp.MustCompile(`^-(O\w*|g\w*|w|W[\w=+-]+|pedantic(-errors)?|std=\w+|pthread|f(no-)?(openmp(-simd)?|strict-aliasing|omit-frame-pointer|fast-math|inline-functions))$`)
	cgoLinks    = regexp.MustCompile(`^-(l[\w/.][\w/.+-]*|L[\pL\w/.:\\][\pL\w/.:\\ +,=~-]*|pthread|fopenmp)$`)
	macroName   = regexp.MustCompile(`^-[DU][\pL_][\pL\w]*(\([\w,. ]*\))?(=|$)`)
	searchPath  = regexp.MustCompile(`^-(I|iquote|isystem|idirafter)`)
)

// carry gives o its place in a generated package, and reports whether it has any
// effect there. Macros become lines of C, since a #cgo line refuses many values.
func carry(spec *gen.Spec, o option) (kept bool, err error) {
	text := strings.Join(o.args, "")
	if _, isCPU := o.cpu(); isCPU || conflict(simd.Scalar, o) != "" {
		return false, fmt.Errorf("%w %s: a generated package chooses each target's define and instructions itself", ErrFlag, o)
	}
	switch compiles, links := !o.link && cgoCompiles.MatchString(text), cgoLinks.MatchString(text); {
	case strings.HasPrefix(text, "-D") || strings.HasPrefix(text, "-U"):
		if !macroName.MatchString(text) || !cdecl.IsOneLine(text) {
			return false, fmt.Errorf("%w %q: a macro is a name and a value on one line, with no final backslash or open comment", ErrFlag, o)
		}
		spec.Macros = append(spec.Macros, text)
	case text == "-fno-tree-vectorize":
		spec.NoVectorizer = true
	case searchPath.MatchString(text):
	case slices.Contains(signedCharFlags, text):
		return false, errSignedChar(text)
	case slices.Contains(baseFlags, text):
		return false, nil
	case compiles || links:
		if compiles {
			spec.CFlags = append(spec.CFlags, text)
		}
		if links {
			spec.LDFlags = append(spec.LDFlags, text)
		}
	default:
		return false, fmt.Errorf("%w %s: a #cgo line cannot carry it; set it in CGO_CFLAGS or CGO_LDFLAGS, or use a pragma", ErrFlag, o)
	}
	return true, nil
}
