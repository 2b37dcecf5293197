package builder

import (
	"context"
	"errors"
	"os"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/manifest"
	"github.com/simdop/simdop/simd"
)

func (b *Builder) cache() (cache.Cache, error) { return cache.Locate(b.CacheDir) }

// cacheOrTemporary returns the cache, or else a new one for one call to use.
func (b *Builder) cacheOrTemporary() (store cache.Cache, temporary bool, err error) {
	store, err = b.cache()
	if !errors.Is(err, cache.ErrNoDir) {
		return store, false, err
	}
	b.logf("building uncached: %v", err)
	dir, err := os.MkdirTemp("", "simdop-")
	return cache.Cache(dir), true, err
}

// Cached lists the libraries in the cache.
func (b *Builder) Cached() ([]Library, error) {
	store, err := b.cache()
	if err != nil {
		return nil, prefix(err)
	}
	paths, err := store.Libraries()
	var libs []Library
	for _, path := range paths {
		// What does not read has just been cleaned away, or is damaged.
		content, _ := os.ReadFile(path)
		if m, err := manifest.Find(content); err == nil {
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
