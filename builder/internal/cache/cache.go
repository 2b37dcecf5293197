// Package cache keeps compiled results by what they were made from.
//
// An entry is a directory for one recipe: a compiler, its flags and the names of
// the sources. It remembers which files the last compilation read, so a hit only
// hashes those. Each result is named after their content, and so never changes
// under a process that has loaded it.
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
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A Cache is a directory, which may hold other things too.
type Cache string

// A Maker makes an entry's result. It is called with the entry locked.
type Maker interface {
	// Inputs lists every file that Make would read.
	Inputs(ctx context.Context) ([]string, error)
	// Make writes path, in a directory of its own. key stands for recipe and inputs.
	Make(ctx context.Context, inputs []string, key, path string) error
}

// An Entry holds the results of one recipe.
type Entry struct {
	Dir        string
	cache      Cache
	suffix     string
	searchDirs []string
}

const (
	keyDigits = 24
	scratch   = "scratch-"
)

var (
	entryName  = regexp.MustCompile(fmt.Sprintf(`^lib.+-[0-9a-f]{%d}$`, keyDigits))
	resultName = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f]{%d}\.\w+$`, keyDigits))
)

func keyOf(parts []any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", parts)))[:keyDigits]
}

// Entry returns the entry of a recipe. The label, which starts with "lib", is for
// people. searchDirs are where a new file could hide an input of the same name.
func (c Cache) Entry(label, suffix string, recipe []any, searchDirs []string) Entry {
	return Entry{filepath.Join(string(c), label+"-"+keyOf(recipe)), c, suffix, searchDirs}
}

// key stands for the recipe and for the inputs as they are now, absent ones too.
func (e Entry) key(inputs []string) string {
	parts := []any{filepath.Base(e.Dir)}
	for _, path := range inputs {
		content, err := os.ReadFile(path)
		parts = append(parts, path, err == nil, sha256.Sum256(content))
		base := filepath.Base(path)
		for _, dir := range e.searchDirs {
			for _, name := range []string{base, filepath.Join(filepath.Base(filepath.Dir(path)), base)} {
				if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
					parts = append(parts, dir, name)
				}
			}
		}
	}
	return keyOf(parts)
}

func (e Entry) result(key string) (path string, exists bool) {
	path = filepath.Join(e.Dir, key+e.suffix)
	info, err := os.Stat(path)
	return path, err == nil && info.Size() > 0
}

func (e Entry) lookUp() (path string, hit bool) {
	list, err := os.ReadFile(filepath.Join(e.Dir, "inputs"))
	if err != nil {
		return "", false
	}
	return e.result(e.key(strings.Split(string(list), "\n")))
}

// Get returns the path of the result for the inputs as they are now. A hit takes
// no lock and writes nothing. Of many that miss at once, one makes the result.
func (e Entry) Get(ctx context.Context, m Maker) (path string, hit bool, err error) {
	if path, hit = e.lookUp(); hit {
		return path, true, nil
	}
	unlockCache, err := lock(ctx, string(e.cache), (*flock.Flock).TryRLockContext)
	if err != nil {
		return "", false, err
	}
	defer unlockCache()
	unlockEntry, err := lock(ctx, e.Dir, (*flock.Flock).TryLockContext)
	if err != nil {
		return "", false, err
	}
	defer unlockEntry()
	if path, hit = e.lookUp(); hit {
		return path, true, nil
	}
	for range 3 {
		if path, err = e.make(ctx, m); !errors.Is(err, errChanged) {
			break
		}
	}
	return path, false, err
}

var errChanged = errors.New("its sources keep changing while it compiles")

func (e Entry) make(ctx context.Context, m Maker) (string, error) {
	// The compiler of a builder that was killed may still be writing, so each
	// attempt has a new directory, and what cannot be removed yet stays.
	names, _ := os.ReadDir(e.Dir)
	for _, name := range names {
		if strings.HasPrefix(name.Name(), scratch) {
			_ = os.RemoveAll(filepath.Join(e.Dir, name.Name()))
		}
	}
	dir, err := os.MkdirTemp(e.Dir, scratch)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)

	inputs, err := m.Inputs(ctx)
	if err != nil {
		return "", err
	}
	slices.Sort(inputs)
	inputs = slices.Compact(inputs)
	key := e.key(inputs)
	path, exists := e.result(key)
	if !exists {
		made := filepath.Join(dir, filepath.Base(path))
		if err := m.Make(ctx, inputs, key, made); err != nil {
			return "", err
		}
		if e.key(inputs) != key {
			return "", errChanged
		}
		if err := publish(made, path); err != nil {
			return "", err
		}
	}
	list := filepath.Join(dir, "inputs")
	if err := os.WriteFile(list, []byte(strings.Join(inputs, "\n")), 0o666); err != nil {
		return "", err
	}
	return path, publish(list, filepath.Join(e.Dir, "inputs"))
}

// publish syncs before it renames, so that not even a power cut leaves a fragment.
func publish(from, to string) error {
	f, err := os.OpenFile(from, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := cmp.Or(f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(from, to)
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

// Results returns the path of every result.
func (c Cache) Results() (paths []string, err error) {
	dirs, err := children(string(c), entryName)
	for _, dir := range dirs {
		results, dirErr := children(dir, resultName)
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
