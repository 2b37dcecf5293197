package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/emit/cgo"
	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// Cgo generates a package that holds the op's C, for its users to compile.
func (r Request) Cgo(ctx context.Context) error {
	j, err := r.newJob(carryToCgo)
	if err != nil {
		return err
	}
	if j.SelfDispatch {
		return errors.New("--self-dispatch needs --asm; with cgo, a library that asks the CPU for itself needs no more than --targets scalar")
	}
	if i := slices.IndexFunc(j.op.Sources, cc.IsCXX); i >= 0 {
		return fmt.Errorf("%s is C++, and a cgo package holds only C; generate with --asm, or build a library", j.op.Sources[i])
	}
	tc, noCompiler := j.Find(ctx, j.op.Options)
	if noCompiler != nil && (!errors.Is(noCompiler, cc.ErrNoCompiler) || j.NamesCompiler()) {
		return noCompiler
	}
	op, err := j.readOp()
	if err != nil {
		return err
	}
	p, err := op.BindAsWritten() // which needs no compiler
	if err != nil && noCompiler == nil {
		p, err = j.bindOnEachTarget(ctx, tc, op)
	}
	if err != nil {
		return err
	}
	if noCompiler != nil {
		j.Logf("the C code is unchecked: %v", noCompiler)
	} else if err := (trial{j, p}).run(ctx, tc); err != nil {
		return err
	}
	files, err := p.Files()
	if err != nil {
		return err
	}
	return j.write(p.Package, files)
}

// bindOnEachTarget asks a compiler for each architecture what the prototypes mean, and binds them.
func (j *job) bindOnEachTarget(ctx context.Context, tc *cc.Toolchain, op *cgo.Op) (*cgo.Package, error) {
	var variants [][]bind.Decl
	archs := target.ArchsOf(j.spec.Targets)
	if archs[0] != tc.Arch() {
		slices.Reverse(archs) // its own first
	}
	for _, arch := range archs {
		compiler, err := j.compilerFor(ctx, tc, arch)
		if err != nil && len(variants) > 0 {
			// A fault that the variants so far show comes first, since a cross compiler would not mend it.
			_, fault := op.Bind(bind.Across(variants...))
			return nil, cmp.Or(fault, err)
		}
		if err != nil {
			return nil, err
		}
		for _, t := range j.targetsFor(compiler) {
			exports, err := j.exportsOn(ctx, compiler, t)
			if err != nil {
				return nil, fmt.Errorf("for %v on %s: %w", t, arch, err)
			}
			variants = append(variants, exports)
		}
	}
	return op.Bind(bind.Across(variants...))
}

func (j *job) compilerFor(ctx context.Context, tc *cc.Toolchain, arch string) (*cc.Toolchain, error) {
	if tc.Arch() == arch {
		return tc, nil
	}
	cross, err := tc.ForArch(ctx, arch, j.op.Sources)
	if err != nil {
		return nil, fmt.Errorf("the op's types must be checked for each architecture of its targets: %w", err)
	}
	return cross, nil
}

// exportsOn returns the prototypes as the variant of t has them.
func (j *job) exportsOn(ctx context.Context, tc *cc.Toolchain, t simd.Target) (exports []bind.Decl, err error) {
	err = tc.InWorkspace(func(w *cc.Workspace) error {
		flags := j.sourceFlags(w, t)
		for _, source := range j.op.Sources {
			u, err := bind.Preprocess(ctx, w, flags, source)
			if err != nil {
				return err
			}
			u.Exports = bind.WithoutAsmMarks(u.Exports)
			if _, err := u.Ask(ctx, w, flags); err != nil {
				return err
			}
			exports = append(exports, u.Exports...)
		}
		return nil
	})
	return exports, err
}

// sourceFlags let a source of a cgo package be read as the variant of t would read it.
func (j *job) sourceFlags(w *cc.Workspace, t simd.Target) []string {
	flags := slices.Concat(w.Machine, cc.TargetFlags(t), w.Baseline(t), j.spec.Macros, j.spec.CFlags)
	for _, dir := range j.includeDirs {
		flags = append(flags, "-I"+dir)
	}
	return append(flags, w.OurHeaders())
}
