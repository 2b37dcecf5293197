package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func stored(t *testing.T, c Cache) (Entry, Result) {
	t.Helper()
	e := c.Entry("libop", Key("recipe"))
	unlock, err := e.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	r, err := e.Put(Key("text"), ".so", []byte("code"))
	if err != nil {
		t.Fatal(err)
	}
	return e, r
}

func TestOnlyAWholeFileIsFound(t *testing.T) {
	e, put := stored(t, Cache(t.TempDir()))
	if found, ok := e.Find(Key("text"), ".so"); !ok || found.Path != put.Path || string(found.Content) != "code" {
		t.Errorf("got %v, %v", found, ok)
	}
	if _, ok := e.Find(Key("other text"), ".so"); ok {
		t.Error("another key finds it")
	}
	if err := os.WriteFile(put.Path, []byte("cod"), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, ok := e.Find(Key("text"), ".so"); ok {
		t.Error("a damaged file is found")
	}
}

func TestCleanWaitsForBuildsAndKeepsOthersFiles(t *testing.T) {
	c := Cache(t.TempDir())
	e, put := stored(t, c)
	others := filepath.Join(string(c), "library-of-mine")
	if err := os.Mkdir(others, 0o777); err != nil {
		t.Fatal(err)
	}
	unlock, err := e.Lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	soon, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	err = c.Clean(soon)
	if paths, _ := c.Libraries(); !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(paths, []string{put.Path}) {
		t.Errorf("beside a build, cleaning gives %v and leaves %v", err, paths)
	}
	unlock()
	err = c.Clean(t.Context())
	_, gone := os.Stat(others)
	if paths, _ := c.Libraries(); err != nil || paths != nil || gone != nil {
		t.Errorf("cleaning gives %v, leaves %v, and of another's folder %v", err, paths, gone)
	}
}
