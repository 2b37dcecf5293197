// Package library builds an op as a shared library, through the cache. It labels
// each with a manifest, writes its header, and installs both.
package library

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/simd"
)

// A Library is an op compiled for one target.
type Library struct {
	cache.Result
	Target simd.Target
}

// A Builder builds one op, with one compiler and one cache.
type Builder struct {
	op    *cc.Op
	tc    *cc.Toolchain
	store cache.Cache

	isTemporary bool // the cache is, since the user has none
}

// NewBuilder checks an op, and finds its compiler. cacheDir is as for [cache.Locate].
func NewBuilder(ctx context.Context, setup cc.Setup, inputs cc.Inputs, cacheDir string) (*Builder, error) {
	op, err := inputs.Read()
	if err != nil {
		return nil, err
	}
	tc, err := setup.Find(ctx, op.Options)
	if err != nil {
		return nil, err
	}
	if err := tc.CheckLanguages(ctx, op.Sources); err != nil {
		return nil, err
	}
	store, err := cache.Locate(cacheDir)
	if !errors.Is(err, cache.ErrNoDir) {
		return &Builder{op: op, tc: tc, store: store}, err
	}
	tc.Logf("building uncached: %v", err)
	dir, err := os.MkdirTemp("", "simdop-")
	return &Builder{op: op, tc: tc, store: cache.Cache(dir), isTemporary: true}, err
}

// Build returns the library for t. [simd.Auto] takes the best that the compiler can build.
func (b *Builder) Build(ctx context.Context, t simd.Target) (lib Library, err error) {
	if t == simd.Auto {
		return b.buildBest(ctx)
	}
	if !b.tc.HasArchOf(t) {
		return Library{}, b.tc.Probe(ctx, t)
	}
	err = b.tc.InWorkspace(func(w *cc.Workspace) error {
		c, err := newCompilation(ctx, w, b.op, t, b.store)
		if err == nil {
			lib, err = c.library(ctx)
		}
		return err
	})
	// Only after a failure is it worth asking whether the op or the target is to blame.
	if cc.IsCompileError(err) {
		if refusal := b.tc.Probe(ctx, t); errors.Is(refusal, cc.ErrTarget) {
			return Library{}, refusal
		}
	}
	if err != nil {
		return Library{}, fmt.Errorf("%s for %v: %w", b.op.Name, t, err)
	}
	return lib, nil
}

func (b *Builder) buildBest(ctx context.Context) (lib Library, err error) {
	for _, t := range simd.Supported() {
		lib, err = b.Build(ctx, t)
		if t == simd.Scalar || !errors.Is(err, cc.ErrTarget) {
			break
		}
		b.tc.Logf("falling back to the next target: %v", err)
	}
	return lib, err
}

// Cached lists the libraries in a cache.
func Cached(store cache.Cache) (libs []Library, err error) {
	paths, err := store.Libraries()
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		m, _ := FindManifest(content)
		// What names no target has just been cleaned away, or is damaged.
		if targets, err := simd.ParseTargets(m.Target); err == nil && m.Target != "" {
			libs = append(libs, Library{cache.Result{Path: path}, targets[0]})
		}
	}
	return libs, err
}
