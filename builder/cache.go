package builder

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/manifest"
	"github.com/simdop/simdop/simd"
)

func (b *Builder) cache() (cache.Cache, error) {
	dir := cmp.Or(b.CacheDir, os.Getenv("SIMDOP_CACHE"))
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w; set SIMDOP_CACHE", err)
		}
		dir = filepath.Join(base, "simdop")
	}
	dir, err := filepath.Abs(dir)
	return cache.Cache(dir), err
}

// Cached lists the libraries in the cache.
func (b *Builder) Cached() ([]Library, error) {
	store, err := b.cache()
	if err != nil {
		return nil, prefix(err)
	}
	paths, err := store.Results()
	var libs []Library
	for _, path := range paths {
		// What does not read has just been cleaned away, or is another release's.
		if m, err := manifest.Read(path); err == nil {
			if targets, err := simd.ParseTargets(m.Target); err == nil {
				libs = append(libs, Library{path, targets[0]})
			}
		}
	}
	return libs, prefix(err)
}

// Clean empties the cache, once the builds that are under way have ended.
// It leaves alone whatever else is in the cache's directory.
func (b *Builder) Clean(ctx context.Context) error {
	store, err := b.cache()
	if err != nil {
		return prefix(err)
	}
	return prefix(store.Clean(ctx))
}
