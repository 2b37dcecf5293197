package builder

import (
	"context"
	"errors"
	"fmt"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/simd"
)

// Build returns op as a shared library for t, from the cache if no source,
// header, flag or compiler has changed. This CPU need not be able to run t.
//
// [simd.Auto] takes the first of [simd.Supported] that the compiler can build,
// and logs each that it passes over. Any other target that the compiler cannot
// build is an [ErrTarget].
//
// Where no cache directory is set and the user has none, the library is in a new
// temporary directory.
func (b *Builder) Build(ctx context.Context, op Op, t simd.Target) (Library, error) {
	j, tc, err := b.prepare(ctx, op)
	if err != nil {
		return Library{}, prefix(err)
	}
	store, _, err := b.cacheOrTemporary()
	if err != nil {
		return Library{}, prefix(err)
	}
	lib, err := tc.build(ctx, j, t, store)
	return Library{lib.Path, lib.target}, prefix(err)
}

func (b *Builder) prepare(ctx context.Context, op Op) (*job, *toolchain, error) {
	j, err := newJob(op)
	if err != nil {
		return nil, nil, err
	}
	tc, err := b.toolchain(ctx, j.options)
	if err != nil {
		return nil, nil, err
	}
	return j, tc, tc.checkLanguages(ctx, j.sources)
}

// A library is a [Library] with what it holds.
type library struct {
	cache.Result
	target simd.Target
}

func (tc *toolchain) build(ctx context.Context, j *job, t simd.Target, store cache.Cache) (lib library, err error) {
	if t == simd.Auto {
		for _, t := range simd.Supported() {
			lib, err = tc.build(ctx, j, t, store)
			if t == simd.Scalar || !errors.Is(err, ErrTarget) {
				return lib, err
			}
			tc.logf("falling back to the next target: %v", err)
		}
	}
	if !tc.hasArchOf(t) {
		return library{}, tc.probe(ctx, t)
	}
	err = tc.inWorkspace(func(w *workspace) error {
		c, err := newCompilation(ctx, w, j, t, store)
		if err == nil {
			lib, err = c.library(ctx)
		}
		return err
	})
	// Only after a failure is it worth asking whether the op or the target is to blame.
	if isCompileError(err) {
		if refusal := tc.probe(ctx, t); errors.Is(refusal, ErrTarget) {
			return library{}, refusal
		}
	}
	if err != nil {
		return library{}, fmt.Errorf("%s for %v: %w", j.name, t, err)
	}
	return lib, nil
}
