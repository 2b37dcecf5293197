package builder

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/simd"
)

// check compiles p's C files as go build would, for every architecture that there
// is a compiler for, and links those of tc's own.
func (tc *toolchain) check(ctx context.Context, p *gen.Cgo) error {
	if err := tc.lookForFusion(ctx, p); err != nil {
		return err
	}
	if err := tc.inWorkspace(func(w *workspace) error { return w.checkNative(ctx, p) }); err != nil {
		return err
	}
	for _, t := range p.Targets {
		if tc.hasArchOf(t) {
			continue
		}
		cross, err := tc.toolchainFor(ctx, t.Arch(), p.Sources)
		if errors.Is(err, ErrNoCompiler) {
			tc.logf("%v is unchecked: %v", t, err)
			continue
		}
		if err == nil {
			err = cross.inWorkspace(func(w *workspace) error { return w.checkCross(ctx, p, t) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cgoFlags are those that go build gives p's C files.
func (w *workspace) cgoFlags(p *gen.Cgo) []string {
	return slices.Concat(w.machine, w.baseline(simd.Scalar), []string{"-O3", "-fPIC", "-Werror=implicit-function-declaration"}, p.CFlags)
}

// compileVariant returns the paths of the objects of one target.
func (w *workspace) compileVariant(ctx context.Context, p *gen.Cgo, t simd.Target) (objects []string, err error) {
	if err := p.WriteC(w.dir); err != nil {
		return nil, err
	}
	for _, source := range p.VariantFiles(t) {
		if _, err := w.invoke(ctx, append(w.cgoFlags(p), "-c", w.path(source)), nil, source+".o"); err != nil {
			return nil, err
		}
		objects = append(objects, w.path(source+".o"))
	}
	return objects, w.checkCgoCalls(ctx, p, t)
}

// checkCgoCalls is [workspace.checkCalls] for the sources of one variant.
func (w *workspace) checkCgoCalls(ctx context.Context, p *gen.Cgo, t simd.Target) error {
	flags := w.sourceFlags(&p.Spec, t)
	if p.HasUnsignedChar() {
		flags = append(flags, w.unsignedChar()...)
	}
	for _, source := range p.Sources {
		u, err := w.preprocess(ctx, flags, source)
		if err != nil {
			return err
		}
		// Prototypes that were bound as they are written do not show a mark that a macro misplaces.
		if i := slices.IndexFunc(u.Exports, func(d cdecl.Decl) bool { return d.Name == "" }); i >= 0 {
			_, err := u.Exports[i].Bind()
			return err
		}
		if err := w.checkCalls(ctx, flags, u); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) checkNative(ctx context.Context, p *gen.Cgo) error {
	link := func(inputs ...string) error {
		_, err := w.link(ctx, "check", w.cgoFlags(p), slices.Concat(inputs, p.LDFlags), nil)
		return err
	}
	var all []string
	for _, t := range slices.DeleteFunc(slices.Clone(p.Targets), func(t simd.Target) bool { return !w.hasArchOf(t) }) {
		objects, err := w.compileVariant(ctx, p, t)
		if err == nil {
			err = link(objects...)
		}
		if err != nil {
			return err
		}
		all = append(all, objects...)
	}
	if err := link(all...); err != nil { // though each variant links alone
		return fmt.Errorf("a global that is not static would be defined once for each target; make it static: %w", err)
	}
	return link(append(all, w.path(gen.DispatchFile))...)
}

// checkCross blames the op only if its scalar variant compiles. Otherwise the cross
// compiler may well lack a header that a machine of that architecture has.
func (w *workspace) checkCross(ctx context.Context, p *gen.Cgo, t simd.Target) error {
	_, err := w.compileVariant(ctx, p, t)
	if !isCompileError(err) {
		return err
	}
	if _, scalarErr := w.compileVariant(ctx, p, simd.Scalar); isCompileError(scalarErr) {
		w.logf("%v is unchecked, since not even scalar compiles for %s here: %v", t, t.Arch(), scalarErr)
		return nil
	}
	return fmt.Errorf("the %v variant does not compile; mend it, or leave it out of the targets: %w", t, err)
}

// lookForFusion turns gcc's vectorizer off for p if it would fuse; see [workspace.fuses].
// The package's users may have gcc, whichever compiler its author has.
func (tc *toolchain) lookForFusion(ctx context.Context, p *gen.Cgo) (err error) {
	gcc := tc
	if _, missing := exec.LookPath("gcc"); missing == nil && tc.defines("__clang__") {
		if gcc, err = tc.identify(ctx, []string{"gcc"}, nil); err != nil {
			return err
		}
	}
	return gcc.inWorkspace(func(w *workspace) error {
		if err := p.WriteC(w.dir); err != nil {
			return err
		}
		for _, t := range slices.DeleteFunc(slices.Clone(p.Targets), func(t simd.Target) bool { return !w.hasArchOf(t) }) {
			for i, source := range p.VariantFiles(t) {
				// An error in the op is for the check proper to report.
				if fuses, _ := w.fuses(ctx, t, w.cgoFlags(p), w.path(source)); fuses && !p.NoVectorizer {
					w.logFusion(p.Sources[i])
					p.NoVectorizer = true
				}
			}
		}
		return ctx.Err()
	})
}
