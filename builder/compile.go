package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/manifest"
	"github.com/simdop/simdop/simd"
)

// A compilation is one job for one target, through the cache.
//
// It guesses no inputs. An object's key is its source as the compiler preprocesses
// it now. An op with linker inputs of its own is linked anew each time, and the
// cache knows the library by its content.
type compilation struct {
	*workspace
	*job
	target           simd.Target
	flags, linkFlags []string
	relink           bool
	entry            cache.Entry
}

func newCompilation(w *workspace, j *job, t simd.Target, store cache.Cache) (*compilation, error) {
	// The -M options ask for a makefile's rules, which have no place to go.
	flags, err := flagsFor(t, j.options, func(o option) bool {
		return !o.link && !strings.HasPrefix(o.args[0], "-M") && !strings.HasPrefix(o.args[0], "-Wp,-M")
	})
	if err != nil {
		return nil, err
	}
	c := &compilation{workspace: w, job: j, target: t, flags: slices.Concat(flags, w.baseline(t)), linkFlags: argsOf(j.options, func(o option) bool { return o.link })}
	if w.librarySuffix() == ".so" {
		c.flags = append(c.flags, "-fPIC")
	}
	recipe := []any{manifest.Version, w.identity(), c.flags, c.linkFlags, j.sources}
	c.relink = len(c.linkFlags) > 0
	for _, arg := range slices.Concat(w.cc, c.flags) {
		if path, ok := strings.CutPrefix(arg, "@"); ok { // a response file, which may hold any flags
			text, _ := os.ReadFile(path)
			recipe, c.relink = append(recipe, text), true
		}
	}
	c.entry, c.flags = store.Entry(fmt.Sprintf("lib%s-%v", j.name, t), cache.Key(recipe...)), append(c.flags, "-I"+w.dir)
	return c, nil
}

var errChanged = errors.New("its sources keep changing while it compiles")

func (c *compilation) library(ctx context.Context) (lib library, err error) {
	for range 3 {
		if lib, err = c.attempt(ctx); !errors.Is(err, errChanged) {
			break
		}
	}
	return lib, err
}

func (c *compilation) attempt(ctx context.Context) (lib library, err error) {
	units := make([]unit, len(c.sources))
	for i, source := range c.sources {
		if units[i], err = c.preprocess(ctx, c.flags, source); err != nil {
			return lib, err
		}
	}
	lib = library{target: c.target, manifest: describe(c.target, units)}
	cached := func() (ok bool) {
		if !c.relink {
			lib.Result, ok = c.entry.Find(lib.manifest.Key, c.librarySuffix())
		}
		if ok {
			c.logf("%s for %v is cached", c.name, c.target)
		}
		return ok
	}
	if cached() {
		return lib, nil
	}
	unlock, err := c.entry.Lock(ctx)
	if err != nil {
		return lib, err
	}
	defer unlock()
	if cached() { // of many that miss at once, one compiles
		return lib, nil
	}
	objects := make([]string, len(units))
	for i, u := range units {
		if objects[i], err = c.object(ctx, u); err != nil {
			return lib, err
		}
	}
	content, err := c.link(ctx, c.name, c.flags, append(objects, c.linkFlags...), lib.manifest.Source())
	if err == nil {
		lib.Result, err = c.entry.Put(lib.manifest.Key, c.librarySuffix(), content)
	}
	return lib, err
}

// describe returns the manifest of a library, with the prototypes that are compiled.
func describe(t simd.Target, units []unit) manifest.Manifest {
	m := manifest.Manifest{Target: t.String()}
	var exports []cdecl.Decl
	var keys []string
	for _, u := range units {
		exports, keys = append(exports, u.Exports...), append(keys, u.key)
	}
	for _, d := range cdecl.Distinct(exports) {
		if d.Name != "" {
			m.Functions = append(m.Functions, manifest.Function{Position: d.Position, Name: d.Name, Prototype: d.String(), Doc: d.Doc})
		}
	}
	m.Key = cache.Key(keys, m)
	return m
}

// object returns the path of u's object file in the cache.
func (c *compilation) object(ctx context.Context, u unit) (string, error) {
	if object, ok := c.entry.Find(u.key, ".o"); ok {
		return object.Path, nil
	}
	c.logf("compiling %s for %v", u.source, c.target)
	before := stamps(u.Files)
	content, err := c.compile(ctx, c.target, c.flags, u.source)
	if err != nil {
		return "", err
	}
	// The stamps show that the compiler read the files as they are now, even if an
	// edit was undone. The key shows that they are now as they were when it was made.
	after, err := c.preprocess(ctx, c.flags, u.source)
	if err != nil {
		return "", err
	}
	if after.key != u.key || !slices.Equal(stamps(u.Files), before) {
		return "", errChanged
	}
	object, err := c.entry.Put(u.key, ".o", content)
	return object.Path, err
}

// stamps returns for each file a value that changes whenever the file is written.
func stamps(paths []string) (list []any) {
	for _, path := range paths {
		list = append(list, stamp(path))
	}
	return list
}
