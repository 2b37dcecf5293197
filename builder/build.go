package builder

import (
	"context"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/library"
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
	builder, err := library.NewBuilder(ctx, b.setup(), op.inputs(), b.CacheDir)
	if err != nil {
		return Library{}, public(err)
	}
	lib, err := builder.Build(ctx, t)
	return Library{lib.Path, lib.Target}, public(err)
}

// Install builds op for a list of targets, in parallel, and writes each library
// to dir/<target>/lib<op>.so, with the platform's suffix, beside a C header <op>.h.
//
// The list is as for [simd.ParseTargets]. What it leaves to us is held to what
// the compiler can build: an empty list, "auto" and "native" fall back as
// [simd.Auto] does, and "all" leaves the other targets out. A target that the
// list names must build. Install replaces only files that it has written. With an
// error, nothing is written.
func (b *Builder) Install(ctx context.Context, op Op, dir, list string) ([]Library, error) {
	targets, err := library.ParseList(list)
	if err != nil {
		return nil, err
	}
	builder, err := library.NewBuilder(ctx, b.setup(), op.inputs(), b.CacheDir)
	if err != nil {
		return nil, public(err)
	}
	return publicLibraries(builder.Install(ctx, dir, targets))
}

// Cached lists the libraries in the cache.
func (b *Builder) Cached() ([]Library, error) {
	store, err := cache.Locate(b.CacheDir)
	if err != nil {
		return nil, public(err)
	}
	return publicLibraries(library.Cached(store))
}

// Clean empties the cache, once the builds that are under way have ended.
// It leaves alone whatever else is in the cache's directory.
func (b *Builder) Clean(ctx context.Context) error {
	store, err := cache.Locate(b.CacheDir)
	if err != nil {
		return public(err)
	}
	return public(store.Clean(ctx))
}

func publicLibraries(libs []library.Library, err error) (list []Library, _ error) {
	for _, lib := range libs {
		list = append(list, Library{lib.Path, lib.Target})
	}
	return list, public(err)
}
