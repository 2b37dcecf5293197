package generate

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/emit/asm"
	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// Asm generates a package that holds the compiled op as Go assembly.
func (r Request) Asm(ctx context.Context) error {
	j, err := r.newJob(carryToAsm)
	if err != nil {
		return err
	}
	variants, err := j.findCompilers(ctx)
	if err != nil {
		return err
	}
	if err := j.compileAll(ctx, variants); err != nil {
		return err
	}
	var exports [][]bind.Decl
	for _, v := range variants {
		exports = append(exports, v.exports)
	}
	p, err := emit.NewPackage(j.spec, j.op.Sources, bind.Across(exports...))
	if err != nil {
		return err
	}
	archs, err := j.link(p.Funcs, variants)
	if err != nil {
		return err
	}
	j.logExtensions(archs)
	j.noteGlobals(p.Funcs, archs)
	files, err := asm.Files(p, j.origin(), archs)
	if err != nil {
		return err
	}
	return j.write(p, files)
}

func (j *job) origin() asm.Origin {
	origin := asm.Origin{Sources: j.fromDir(j.op.Sources), IncludeDirs: j.fromDir(j.includeDirs), SelfDispatch: j.SelfDispatch}
	for _, file := range j.spec.Includes {
		if _, err := os.Stat(file); err == nil { // or else the compiler searches for it
			file = j.fromDir([]string{file})[0]
		}
		origin.Includes = append(origin.Includes, file)
	}
	return origin
}

// progress logs a step, once the op has shown itself to be large.
func (j *job) progress(format string, args ...any) {
	const patience = 3 * time.Second
	if time.Since(j.started) > patience {
		j.Logf(format, args...)
	}
}

// A variant is the op for one target of one architecture.
type variant struct {
	target   simd.Target
	compiler *cc.Toolchain

	objects []*link.Object
	exports []bind.Decl
}

func (v *variant) String() string { return fmt.Sprintf("for %v on %s", v.target, v.compiler.Arch()) }

// findCompilers returns the package's variants, yet to be compiled.
func (j *job) findCompilers(ctx context.Context) (variants []*variant, err error) {
	tc, err := j.Find(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, arch := range target.ArchsOf(j.spec.Targets) {
		compiler, err := tc.ForArch(ctx, arch, j.op.Sources)
		if err != nil {
			return nil, err
		}
		j.Logf("compiling for %s with %s", arch, strings.Join(compiler.CC, " "))
		for _, t := range j.targetsFor(compiler) {
			if t == simd.Scalar || !j.SelfDispatch {
				variants = append(variants, &variant{target: t, compiler: compiler})
			}
		}
	}
	return variants, nil
}

// compileAll compiles several variants at a time. The error is that of the first that fails, whichever ends first.
func (j *job) compileAll(ctx context.Context, variants []*variant) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	failures := make([]error, len(variants))
	for i, v := range variants {
		group.Go(func() error {
			failures[i] = v.compiler.InWorkspace(func(w *cc.Workspace) error { return j.compile(ctx, w, v) })
			return nil
		})
	}
	_ = group.Wait() // each has its own error
	for i, failure := range failures {
		if failure != nil {
			return fmt.Errorf("%v: %w", variants[i], failure)
		}
	}
	return nil
}

// compile gives v the objects of the op's sources, and that of what simdop supplies.
func (j *job) compile(ctx context.Context, w *cc.Workspace, v *variant) error {
	op := cc.AloneOptions{Sources: j.op.Sources, Flags: slices.Concat(j.spec.Macros, j.spec.CFlags), IncludeDirs: j.includeDirs, Includes: j.spec.Includes}
	if j.spec.NoVectorizer && w.Family() == "gcc" {
		op.Flags = append(op.Flags, cc.NoVectorizer...)
	}
	alone, err := w.Alone(ctx, v.target, op)
	if err != nil {
		return err
	}
	for i, source := range op.Sources {
		j.progress("%v: source %d of %d, %s", v, i+1, len(op.Sources), source)
		if err := v.compileSource(ctx, alone, source, alone.Flags(source)); err != nil {
			return err
		}
	}
	if link.IsWhole(v.objects) {
		return nil
	}
	compiled, err := alone.CompileRuntime(ctx)
	if err != nil {
		return err
	}
	object, err := link.Read(compiled.Object, compiled.StackUsage)
	v.objects = append(v.objects, object)
	return err
}

func (v *variant) compileSource(ctx context.Context, alone *cc.Alone, source string, flags []string) error {
	u, err := bind.Preprocess(ctx, alone.Workspace, flags, source)
	if err != nil {
		return alone.ExplainHeaders(source, err)
	}
	compiled, err := alone.CompileSource(ctx, flags, source, u.Files)
	if cure := cc.FlagToAdd(flags, err); cure != "" {
		return v.compileSource(ctx, alone, source, append(flags, cure))
	}
	if err != nil {
		return err
	}
	if err := u.CheckCalls(ctx, alone.Workspace, flags); err != nil {
		return err
	}
	object, err := link.Read(compiled.Object, compiled.StackUsage)
	if err != nil {
		return err
	}
	if !slices.Contains(v.target.Features(), "bmi") && object.NeedsAssembly() {
		if compiled.Assembly == nil {
			if compiled.Assembly, err = alone.Assembly(ctx, flags, source); err != nil {
				return err
			}
		}
		object.ReadAssembly(compiled.Assembly)
	}
	if _, err := u.Ask(ctx, alone.Workspace, flags); err != nil {
		return err
	}
	v.objects = append(v.objects, object)
	v.exports = append(v.exports, u.Exports...)
	return nil
}
