package builder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/builder/internal/manifest"
	"github.com/simdop/simdop/simd"
)

// Build returns op as a shared library for t, from the cache if no source,
// header, flag or compiler has changed. This CPU need not be able to run t.
//
// [simd.Auto] takes the first of [simd.Supported] that the compiler can build,
// and logs each that it passes over. Any other target that the compiler cannot
// build is an [ErrTarget].
func (b *Builder) Build(ctx context.Context, op Op, t simd.Target) (Library, error) {
	j, tc, err := b.prepare(ctx, op)
	if err != nil {
		return Library{}, prefix(err)
	}
	lib, err := tc.build(ctx, j, t)
	return lib, prefix(err)
}

func (b *Builder) prepare(ctx context.Context, op Op) (*job, *toolchain, error) {
	j, err := newJob(op)
	if err != nil {
		return nil, nil, err
	}
	tc, err := b.toolchain(ctx, j.options)
	return j, tc, err
}

func (tc *toolchain) build(ctx context.Context, j *job, t simd.Target) (Library, error) {
	if t == simd.Auto {
		for _, t := range simd.Supported() {
			lib, err := tc.build(ctx, j, t)
			if t == simd.Scalar || !errors.Is(err, ErrTarget) {
				return lib, err
			}
			tc.logf("falling back to the next target: %v", err)
		}
	}
	if !tc.hasArchOf(t) {
		return Library{}, tc.probe(ctx, t)
	}
	path, err := tc.cached(ctx, j, t)
	// Only after a failure is it worth asking whether the op or the target is to blame.
	if _, ok := errors.AsType[*CompileError](err); ok {
		if refusal := tc.probe(ctx, t); errors.Is(refusal, ErrTarget) {
			return Library{}, refusal
		}
	}
	if err != nil {
		return Library{}, fmt.Errorf("%s for %v: %w", j.name, t, err)
	}
	return Library{path, t}, nil
}

// A compilation is one job for one target.
type compilation struct {
	*toolchain
	*job
	target           simd.Target
	flags, linkFlags []string
	headers          string // where ours are
}

func (tc *toolchain) cached(ctx context.Context, j *job, t simd.Target) (path string, err error) {
	c := &compilation{toolchain: tc, job: j, target: t, linkFlags: argsOf(j.options, func(o option) bool { return o.link })}
	if c.flags, err = flagsFor(t, j.options, func(o option) bool { return !o.link }); err != nil {
		return "", err
	}
	store, err := tc.cache()
	if err != nil {
		return "", err
	}
	suffix, shared := tc.sharedLibrary()
	recipe := []any{manifest.Version, include.Digest(), tc.identity(), c.flags, c.linkFlags, shared, j.sources}
	entry := store.Entry(fmt.Sprintf("lib%s-%v", j.name, t), suffix, recipe, c.searchDirs())
	c.headers = filepath.Join(entry.Dir, "include")
	path, hit, err := entry.Get(ctx, c)
	if hit {
		tc.logf("%s for %v is cached", j.name, t)
	}
	return path, err
}

func (j *job) includeDirs() (dirs []string) {
	for _, name := range []string{"-iquote", "-I", "-isystem", "-idirafter"} {
		for _, o := range j.options {
			if dir, ok := o.value(name); ok {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// searchDirs are the user's directories where a new header could hide one in use.
func (j *job) searchDirs() []string {
	dirs := j.includeDirs()
	for _, source := range j.sources {
		dirs = append(dirs, filepath.Dir(source))
	}
	return dirs
}

// Inputs asks the compiler which files it will read.
func (c *compilation) Inputs(ctx context.Context) (inputs []string, err error) {
	if err := errors.Join(os.RemoveAll(c.headers), os.CopyFS(c.headers, include.FS)); err != nil {
		return nil, err
	}
	err = c.run(ctx, slices.Concat(c.cc, c.flags, []string{"-I" + c.headers, "-M", "-MT", "op"}, c.sources), func(stdout []byte) error {
		if inputs = prerequisites(string(stdout)); len(inputs) == 0 {
			return errors.New("it exited 0, and listed no dependencies")
		}
		return nil
	})
	inputs = slices.DeleteFunc(inputs, func(path string) bool { return strings.HasPrefix(filepath.Clean(path), c.headers) })
	return append(inputs, c.linkInputs()...), err
}

var (
	makeWord   = regexp.MustCompile(`(?:\\[ #]|\S)+`)
	makeEscape = strings.NewReplacer(`\ `, " ", `\#`, "#", "$$", "$")
)

// prerequisites reads make rules whose target is op.
func prerequisites(rules string) (paths []string) {
	for _, word := range makeWord.FindAllString(rules, -1) {
		if word != `\` && word != "op:" {
			paths = append(paths, makeEscape.Replace(word))
		}
	}
	return paths
}

// linkInputs are the objects and static libraries that the link flags name.
func (j *job) linkInputs() (paths []string) {
	for _, o := range j.options {
		if library, ok := o.value("-l"); ok {
			for _, search := range j.options {
				if dir, ok := search.value("-L"); ok {
					paths = append(paths, filepath.Join(dir, "lib"+library+".a"))
				}
			}
		} else if !strings.HasPrefix(o.args[0], "-") {
			paths = append(paths, strings.TrimPrefix(o.args[0], "@"))
		}
	}
	return paths
}

// Make compiles the library, with a manifest of its target and its prototypes.
func (c *compilation) Make(ctx context.Context, inputs []string, key, path string) error {
	m := manifest.Manifest{Target: c.target.String(), Key: key}
	var exports []cdecl.Decl
	for _, input := range inputs {
		isC := filepath.Ext(input) == ".c" || !linkerInput.MatchString(input)
		if text, err := os.ReadFile(input); err == nil && isC && bytes.Contains(text, []byte("SIMDOP_EXPORT")) {
			exports = append(exports, cdecl.Scan(input, text).Exports...)
		}
	}
	for _, d := range cdecl.Distinct(exports) {
		if d.Name != "" {
			m.Functions = append(m.Functions, manifest.Function{Position: d.Position, Name: d.Name, Prototype: d.String(), Doc: d.Doc})
		}
	}
	source := filepath.Join(filepath.Dir(path), "manifest.c")
	if err := os.WriteFile(source, m.Source(), 0o666); err != nil {
		return err
	}
	c.logf("compiling %s for %v", c.name, c.target)
	return c.link(ctx, path, append(slices.Clone(c.flags), "-I"+c.headers), append(slices.Clone(c.sources), source), c.linkFlags)
}
