// Package generate takes an op to a Go package on the disk. It leads the data through the
// rooms: package cc compiles, bind reads the prototypes, link makes images, emit makes
// files, and output writes them. [Request.Asm] and [Request.Cgo] list those steps.
package generate

import (
	"errors"
	"fmt"
	"go/token"
	"slices"
	"time"

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// A Request says what to generate.
type Request struct {
	cc.Setup
	Inputs       cc.Inputs
	Dir, Package string
	Targets      []simd.Target // none means all
	SelfDispatch bool          // the op asks the CPU for itself
	CheckOnly    bool          // nothing is written, and a file that would change is an error
}

// A job is a request that has been checked, with its flags sorted.
type job struct {
	Request
	op          *cc.Op
	includeDirs []string
	spec        emit.Spec
	started     time.Time
}

// newJob checks what both kinds of package take. carry gives each option its place.
func (r Request) newJob(carry func(*emit.Spec, cc.Option) (kept bool, err error)) (*job, error) {
	op, err := r.Inputs.Read()
	if err != nil {
		return nil, err
	}
	j := &job{Request: r, op: op, includeDirs: op.IncludeDirs(), spec: emit.Spec{Name: r.Package}, started: time.Now()}
	if j.spec.Targets, err = variants(r.Targets); err != nil {
		return nil, err
	}
	for _, o := range op.Options {
		switch kept, err := carry(&j.spec, o); {
		case err != nil && !o.FromEnv:
			return nil, err
		case err != nil:
			j.Logf("leaving out the environment's %v", err)
		case kept && o.FromEnv:
			j.Logf("the environment's %v goes into the package; unset CFLAGS and LDFLAGS to keep it out", o)
		}
	}
	for _, flag := range j.spec.CFlags {
		if slices.Contains(reordering, flag) {
			j.Logf("warning: %s lets the compiler reorder arithmetic, so the targets' bits will differ", flag)
		}
	}
	return j, j.validate()
}

var reordering = []string{"-ffast-math", "-Ofast", "-funsafe-math-optimizations", "-fassociative-math"}

func (j *job) validate() error {
	if !token.IsIdentifier(j.Package) || j.Package == "_" {
		return fmt.Errorf("the package name %q is not a Go identifier", j.Package)
	}
	if j.Dir == "" {
		return errors.New("the package's directory is empty; use . for the current one")
	}
	for _, source := range j.op.Sources {
		if err := j.refuseInDir(source); err != nil {
			return err
		}
	}
	return nil
}

// variants returns the targets of a package, in the order of the table.
func variants(targets []simd.Target) ([]simd.Target, error) {
	if len(targets) == 0 {
		return simd.All(), nil
	}
	wanted := map[simd.Target]bool{simd.Scalar: true}
	for _, t := range targets {
		t, err := target.Resolve(t)
		if err != nil {
			return nil, err
		}
		wanted[t] = true
	}
	return slices.DeleteFunc(target.Known(), func(t simd.Target) bool { return !wanted[t] }), nil
}

// targetsFor returns those of the package that a compiler is for.
func (j *job) targetsFor(tc *cc.Toolchain) []simd.Target {
	return slices.DeleteFunc(slices.Clone(j.spec.Targets), func(t simd.Target) bool { return !tc.HasArchOf(t) })
}
