package library

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/simd"
)

// A compilation is one op for one target, through the cache.
//
// It guesses no inputs. An object's key is its source as the compiler preprocesses
// it now. A source that makes the assembler read a file is compiled anew each time, and an
// op with linker inputs of its own is linked anew. The cache knows those results by their content.
type compilation struct {
	*cc.Workspace
	*cc.Op
	target           simd.Target
	flags, linkFlags []string
	relink           bool
	entry            cache.Entry
}

func newCompilation(ctx context.Context, w *cc.Workspace, op *cc.Op, t simd.Target, store cache.Cache) (*compilation, error) {
	// The -M options ask for a makefile's rules, which have no place to go.
	flags, err := cc.Flags(t, op.Options, func(o cc.Option) bool {
		return !o.Link && !strings.HasPrefix(o.Args[0], "-M") && !strings.HasPrefix(o.Args[0], "-Wp,-M")
	})
	if err != nil {
		return nil, err
	}
	c := &compilation{Workspace: w, Op: op, target: t, flags: slices.Concat(flags, w.Baseline(t)), linkFlags: cc.ArgsOf(op.Options, func(o cc.Option) bool { return o.Link })}
	if w.LibrarySuffix() == ".so" {
		c.flags = append(c.flags, "-fPIC")
	}
	if t.Arch() == "amd64" { // gcc leaves it out at -O1 and -Os
		c.flags = append(c.flags, "-mvzeroupper")
	}
	args := slices.Concat(w.CC[1:], c.flags)
	c.relink = len(c.linkFlags) > 0 || slices.ContainsFunc(args, isResponseFile) // which may hold any flags
	named := map[string]string{}
	digestNamedFiles(named, args)
	recipe := cache.Key(version, w.Identity(), c.flags, c.linkFlags, op.Sources, named)
	c.entry = store.Entry(fmt.Sprintf("lib%s-%v", op.Name, t), recipe)
	highway, err := w.InstalledHighway(ctx, op.Sources)
	c.flags = slices.Concat(c.flags, []string{w.OurHeaders()})
	if highway != "" {
		c.flags = append(c.flags, "-isystem", highway)
	}
	return c, err
}

var errChanged = errors.New("its sources keep changing while it compiles")

func (c *compilation) library(ctx context.Context) (lib Library, err error) {
	for range 3 {
		lib, err = c.attempt(ctx)
		if !errors.Is(err, errChanged) {
			break
		}
	}
	return lib, err
}

// A unit is a preprocessed source, and what the cache knows it by.
type unit struct {
	bind.Unit
	key                string
	assemblerReadsFile bool // so key does not stand for all that is compiled
}

func (c *compilation) preprocess(ctx context.Context, source string) (unit, error) {
	u, err := bind.Preprocess(ctx, c.Workspace, c.flags, source)
	return unit{u, cache.Digest(u.Text), assemblerReadsFile(u.Text)}, err
}

func (c *compilation) attempt(ctx context.Context) (lib Library, err error) {
	units := make([]unit, len(c.Sources))
	for i, source := range c.Sources {
		if units[i], err = c.preprocess(ctx, source); err != nil {
			return lib, err
		}
	}
	key := libraryKey(c.target, units)
	lib.Target = c.target
	isReusable := !c.relink && !slices.ContainsFunc(units, func(u unit) bool { return u.assemblerReadsFile })
	cached := func() (ok bool) {
		if isReusable {
			lib.Result, ok = c.entry.Find(key, c.LibrarySuffix())
		}
		if ok {
			c.Logf("%s for %v is cached", c.Name, c.target)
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
	flags, err := c.learn(ctx, units)
	if err != nil {
		return lib, err
	}
	if err := c.CheckExtensions(ctx, c.target, flags); err != nil {
		return lib, err
	}
	var objects []string
	for _, u := range units {
		object, err := c.derive(ctx, u, cache.Key(u.key, len(flags)), ".o", func() ([]byte, error) {
			c.Logf("compiling %s for %v", u.Source, c.target)
			return u.Compile(ctx, c.Workspace, c.target, flags)
		})
		if err != nil {
			return lib, err
		}
		objects = append(objects, object.Path)
	}
	m := describe(c.target, units)
	content, err := c.Link(ctx, c.Name, c.flags, slices.Concat(objects, c.linkFlags, c.CXXLibrary(c.Sources)), m.Source())
	if err == nil {
		lib.Result, err = c.entry.Put(key, c.LibrarySuffix(), content)
	}
	return lib, err
}

// learn gives the units' exports their facts, and returns the flags to compile them with.
func (c *compilation) learn(ctx context.Context, units []unit) (flags []string, err error) {
	flags = c.flags
	for i := range units {
		u := &units[i]
		u.Exports = bind.WithoutAsmMarks(u.Exports)
		if bind.NewProbe(u.Exports) != nil {
			text, err := c.derive(ctx, *u, cache.Key(u.key, "answers"), ".json", func() ([]byte, error) {
				// A library may export what cannot be bound, and compiling reports an error in the source.
				answers, _ := u.Ask(ctx, c.Workspace, c.flags)
				text, _ := json.Marshal(answers)
				return text, ctx.Err()
			})
			var answers bind.Answers
			if err = cmp.Or(err, json.Unmarshal(text.Content, &answers)); err != nil {
				return nil, err
			}
			u.Learn(answers)
		}
		if bind.HasPlainChar(u.Exports) {
			flags = slices.Concat(c.flags, c.UnsignedChar())
		}
	}
	return flags, nil
}

// describe returns the manifest of a library, with the prototypes that are compiled.
func describe(t simd.Target, units []unit) Manifest {
	m := Manifest{Target: t.String()}
	var exports []bind.Decl
	for _, u := range units {
		exports = append(exports, u.Exports...)
		m.SetsMode = m.SetsMode || u.MaySetMode
	}
	for _, d := range bind.Distinct(exports) {
		if d.Name != "" {
			m.Functions = append(m.Functions, Function{Position: d.Position, Name: d.Name, Prototype: d.String(), Doc: d.Doc, Facts: d.Facts})
		}
	}
	return m
}

// libraryKey stands for the units' code, and for the comments that the manifest takes from their files.
func libraryKey(t simd.Target, units []unit) string {
	var keys []string
	for _, u := range units {
		keys = append(keys, u.key)
	}
	return cache.Key(keys, describe(t, units).Source())
}

// derive returns what build makes of u's source, from the cache if it is there.
func (c *compilation) derive(ctx context.Context, u unit, key, suffix string, build func() ([]byte, error)) (cache.Result, error) {
	if found, ok := c.entry.Find(key, suffix); ok && !u.assemblerReadsFile {
		return found, nil
	}
	before := stamps(u.Files)
	content, err := build()
	if err != nil {
		return cache.Result{}, err
	}
	// The stamps show that the compiler read the files as they are now, even if an
	// edit was undone. The key shows that they are now as they were when it was made.
	after, err := c.preprocess(ctx, u.Source)
	if err != nil {
		return cache.Result{}, err
	}
	if after.key != u.key || !slices.Equal(stamps(u.Files), before) {
		return cache.Result{}, errChanged
	}
	return c.entry.Put(key, suffix, content)
}

// stamps returns for each file a value that changes whenever the file is written.
func stamps(paths []string) (list []any) {
	for _, path := range paths {
		list = append(list, stamp(path))
	}
	return list
}
