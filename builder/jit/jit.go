// Package jit loads a compiled op into the running process, with no cgo.
//
// It runs on Linux and macOS, on amd64 and arm64. Elsewhere loading fails with
// [errors.ErrUnsupported].
package jit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/library"
	"github.com/simdop/simdop/simd"
)

// A Module is a loaded library. It stays loaded until the process ends.
type Module struct {
	library  builder.Library
	manifest library.Manifest
	handle   uintptr
}

// Load builds op for this CPU, or finds it cached, and opens it. An op that has
// changed since the last Load gives a Module with the new code. A nil b is the
// zero Builder.
func Load(ctx context.Context, b *builder.Builder, op builder.Op) (*Module, error) {
	if errPlatform != nil {
		return nil, fmt.Errorf("jit: %w", errPlatform)
	}
	if b == nil {
		b = new(builder.Builder)
	}
	for {
		lib, err := b.Build(ctx, op, simd.Auto)
		if err != nil {
			return nil, err
		}
		m, err := Open(lib.Path)
		if err == nil {
			return m, nil
		}
		// Another process may clean the cache at any time. Then build again.
		_, statErr := os.Stat(lib.Path)
		wasCleaned := statErr != nil || errors.Is(err, fs.ErrNotExist)
		if !wasCleaned {
			return nil, err
		}
	}
}

// Open loads a library that package builder made. It reads the library's target
// from the file, and refuses one that this CPU lacks with [simd.ErrUnsupported]
// before any of its code runs.
func Open(path string) (*Module, error) {
	m, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("jit: %s: %w", path, err)
	}
	return m, nil
}

func open(path string) (m *Module, err error) {
	m = new(Module)
	if m.library.Path, err = filepath.Abs(path); err != nil { // a bare name would be searched for
		return nil, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if m.manifest, err = library.FindManifest(content); err != nil {
		return nil, err
	}
	targets, err := simd.ParseTargets(m.manifest.Target)
	if err != nil {
		return nil, err
	}
	m.library.Target = targets[0]
	if err := m.library.Target.Check(); err != nil {
		return nil, err
	}
	digest := sha256.Sum256(content)
	if first, ok := loaded.Load(m.library.Path); ok && first != digest {
		return nil, errors.New("an earlier library is still loaded from this path; use Load, or give the new one a path of its own")
	}
	if m.handle, err = dlopen(m.library.Path); err != nil {
		return nil, err
	}
	loaded.Store(m.library.Path, digest)
	return m, nil
}

// loaded has the digest of each library by its path. The system would answer a
// second load from that path with the first library, whatever the file now holds.
var loaded sync.Map

// Library returns the file and the target that m was loaded from.
func (m *Module) Library() builder.Library { return m.library }
