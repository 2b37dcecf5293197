package generate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/emit/cgo"
	"github.com/simdop/simdop/simd"
)

// A trial compiles a cgo package's C files as go build would, before any is written.
type trial struct {
	*job
	pkg *cgo.Package
}

// run compiles for every architecture that there is a compiler for, and links for tc's own.
func (tr trial) run(ctx context.Context, tc *cc.Toolchain) error {
	if err := tr.lookForFusion(ctx, tc); err != nil {
		return err
	}
	if err := tr.inWorkspace(tc, func(w *cc.Workspace) error { return tr.checkNative(ctx, w) }); err != nil {
		return err
	}
	for _, t := range tr.spec.Targets {
		if tc.HasArchOf(t) {
			continue
		}
		cross, err := tc.ForArch(ctx, t.Arch(), tr.op.Sources)
		if errors.Is(err, cc.ErrNoCompiler) {
			tr.Logf("%v is unchecked: %v", t, err)
			continue
		}
		if err == nil {
			err = tr.inWorkspace(cross, func(w *cc.Workspace) error { return tr.checkCross(ctx, w, t) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inWorkspace calls work with one that has the package's C files.
func (tr trial) inWorkspace(tc *cc.Toolchain, work func(*cc.Workspace) error) error {
	files, err := tr.pkg.TrialFiles()
	if err != nil {
		return err
	}
	return tc.InWorkspace(func(w *cc.Workspace) error {
		for name, content := range files {
			if err := os.WriteFile(w.Path(name), content, 0o666); err != nil {
				return err
			}
		}
		return work(w)
	})
}

// flags are those that go build gives the package's C files.
func (tr trial) flags(w *cc.Workspace) []string {
	return slices.Concat(w.Machine, w.Baseline(simd.Scalar), []string{"-O3", "-fPIC", "-Werror=implicit-function-declaration"}, tr.pkg.CFlags)
}

// compileVariant returns the paths of the objects of one target.
func (tr trial) compileVariant(ctx context.Context, w *cc.Workspace, t simd.Target) (objects []string, err error) {
	for _, source := range tr.pkg.VariantFiles(t) {
		if _, err := w.Invoke(ctx, append(tr.flags(w), "-c", w.Path(source)), nil, source+".o"); err != nil {
			return nil, err
		}
		objects = append(objects, w.Path(source+".o"))
	}
	return objects, tr.checkCalls(ctx, w, t)
}

// checkCalls is [bind.Unit.CheckCalls] for the sources of one variant.
func (tr trial) checkCalls(ctx context.Context, w *cc.Workspace, t simd.Target) error {
	flags := tr.sourceFlags(w, t)
	if tr.pkg.HasUnsignedChar() {
		flags = append(flags, w.UnsignedChar()...)
	}
	for _, source := range tr.op.Sources {
		u, err := bind.Preprocess(ctx, w, flags, source)
		if err != nil {
			return err
		}
		// Prototypes that were bound as they are written do not show a mark that a macro misplaces.
		if i := slices.IndexFunc(u.Exports, func(d bind.Decl) bool { return d.Name == "" }); i >= 0 {
			_, err := u.Exports[i].Bind()
			return err
		}
		if err := u.CheckCalls(ctx, w, flags); err != nil {
			return err
		}
	}
	return nil
}

func (tr trial) checkNative(ctx context.Context, w *cc.Workspace) error {
	link := func(inputs ...string) error {
		_, err := w.Link(ctx, "check", tr.flags(w), slices.Concat(inputs, tr.spec.LDFlags), nil)
		return err
	}
	var all []string
	for _, t := range tr.targetsFor(w.Toolchain) {
		objects, err := tr.compileVariant(ctx, w, t)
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
	return link(append(all, w.Path(cgo.DispatchFile))...)
}

// checkCross blames the op only if its scalar variant compiles. Otherwise the cross
// compiler may well lack a header that a machine of that architecture has.
func (tr trial) checkCross(ctx context.Context, w *cc.Workspace, t simd.Target) error {
	_, err := tr.compileVariant(ctx, w, t)
	if !cc.IsCompileError(err) {
		return err
	}
	if _, scalarErr := tr.compileVariant(ctx, w, simd.Scalar); cc.IsCompileError(scalarErr) {
		tr.Logf("%v is unchecked, since not even scalar compiles for %s here: %v", t, t.Arch(), scalarErr)
		return nil
	}
	return fmt.Errorf("the %v variant does not compile; mend it, or leave it out of the targets: %w", t, err)
}

// lookForFusion turns gcc's vectorizer off for the package if it would fuse; see [cc.Workspace.Fuses].
// The package's users may have gcc, whichever compiler its author has.
func (tr trial) lookForFusion(ctx context.Context, tc *cc.Toolchain) error {
	gcc, err := tc.PreferGCC(ctx)
	if err != nil {
		return err
	}
	return tr.inWorkspace(gcc, func(w *cc.Workspace) error {
		for _, t := range tr.targetsFor(gcc) {
			for i, source := range tr.pkg.VariantFiles(t) {
				// An error in the op is for the check proper to report.
				if fuses, _ := w.Fuses(ctx, t, tr.flags(w), w.Path(source)); fuses && !tr.pkg.NoVectorizer {
					w.LogFusion(tr.op.Sources[i])
					tr.pkg.NoVectorizer = true
				}
			}
		}
		return ctx.Err()
	})
}
