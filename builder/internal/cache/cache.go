// Package cache keeps compiled files by a key for what they were made from.
//
// An entry is a directory for one recipe: a compiler, its flags and the names of
// the sources. A file's name is its key and a digest of its content. So it never
// changes under a process that has loaded it, and damage to it shows.
package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
)

// A Cache is a directory, which may hold other things too.
type Cache string

// ErrNoDir means that no directory is set and the user's cannot be had, as in many a container.
var ErrNoDir = errors.New("there is no cache directory")

// Locate returns the cache in dir, or else in SIMDOP_CACHE, or else in the user's cache directory.
func Locate(dir string) (Cache, error) {
	dir = cmp.Or(dir, os.Getenv("SIMDOP_CACHE"))
	if dir == "" {
		base, err := os.UserCacheDir()
		dir = filepath.Join(base, "simdop")
		if err == nil {
			err = os.MkdirAll(dir, 0o777)
		}
		if err != nil {
			return "", fmt.Errorf("%w: %w; set SIMDOP_CACHE", ErrNoDir, err)
		}
	}
	dir, err := filepath.Abs(dir)
	return Cache(dir), err
}

// An Entry holds the results of one recipe.
type Entry struct {
	cache Cache
	dir   string
}

// A Result is a file of the cache. Its content outlasts a Clean.
type Result struct {
	Path    string
	Content []byte
}

const keyDigits = 24

var (
	entryName   = regexp.MustCompile(fmt.Sprintf(`^lib.+-[0-9a-f]{%d}$`, keyDigits))
	libraryName = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f-]{%d,}\.(so|dylib|dll)$`, keyDigits))
)

// Digest returns a key that stands for content.
func Digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content))[:keyDigits] }

// Key returns a key that stands for values, which hold no pointers.
func Key(values ...any) string { return Digest(fmt.Appendf(nil, "%#v", values)) }

// Entry returns the entry of the recipe with the given key. The label, which
// starts with "lib", is for people.
func (c Cache) Entry(label, recipe string) Entry {
	return Entry{c, filepath.Join(string(c), label+"-"+recipe)}
}

func (e Entry) result(key, suffix string, content []byte) Result {
	return Result{filepath.Join(e.dir, key+"-"+Digest(content)+suffix), content}
}

// Find returns what was put under key, if it is whole. It takes no lock.
func (e Entry) Find(key, suffix string) (Result, bool) {
	paths, _ := children(e.dir, regexp.MustCompile("^"+key))
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		if r := e.result(key, suffix, content); r.Path == path {
			return r, true
		}
	}
	return Result{}, false
}

// Put stores content under key. The caller holds the entry's lock.
func (e Entry) Put(key, suffix string, content []byte) (Result, error) {
	r := e.result(key, suffix, content)
	if old, _ := os.ReadFile(r.Path); Digest(old) == Digest(content) {
		return r, nil
	}
	return r, maybe.WriteFile(r.Path, content, 0o777)
}

// Lock waits until nobody else builds this entry or cleans the cache.
func (e Entry) Lock(ctx context.Context) (unlock func(), err error) {
	unlockCache, err := lock(ctx, string(e.cache), (*flock.Flock).TryRLockContext)
	if err != nil {
		return nil, err
	}
	unlockEntry, err := lock(ctx, e.dir, (*flock.Flock).TryLockContext)
	if err != nil {
		unlockCache()
		return nil, err
	}
	return func() { unlockEntry(); unlockCache() }, nil
}

// lock takes a lock that the system drops when its holder dies. Compilers do not
// inherit it, since Go opens every file close-on-exec.
func lock(ctx context.Context, dir string, try func(*flock.Flock, context.Context, time.Duration) (bool, error)) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("the cache: %w", err)
	}
	l := flock.New(filepath.Join(dir, "simdop.lock"), flock.SetPermissions(0o666))
	if _, err := try(l, ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", l.Path(), err)
	}
	return func() { _ = l.Unlock() }, nil
}

// children returns the paths in dir whose names match.
func children(dir string, name *regexp.Regexp) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if name.MatchString(e.Name()) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths, err
}

// Libraries returns the path of every library.
func (c Cache) Libraries() (paths []string, err error) {
	dirs, err := children(string(c), entryName)
	for _, dir := range dirs {
		results, dirErr := children(dir, libraryName)
		paths, err = append(paths, results...), errors.Join(err, dirErr)
	}
	return paths, err
}

// Clean removes every entry. Builds hold the cache's lock shared, so none is under way.
func (c Cache) Clean(ctx context.Context) error {
	unlock, err := lock(ctx, string(c), (*flock.Flock).TryLockContext)
	if err != nil {
		return err
	}
	defer unlock()
	dirs, err := children(string(c), entryName)
	for _, dir := range dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}
