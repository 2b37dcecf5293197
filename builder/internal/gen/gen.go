// Package gen turns an op into the files of a Go package.
//
// Each source is copied to a header, and each target has a small C file that
// turns on its instructions with a pragma and includes that header. So one cgo
// package holds every variant, with no flag that a #cgo line would refuse.
package gen

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"go/build"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/simd"
)

// A Spec says what to generate.
type Spec struct {
	Dir, Package         string
	Sources, IncludeDirs []string
	Targets              []simd.Target
	Macros               []string // as -DNAME=VALUE and -UNAME
	CFlags, LDFlags      []string // allowed on a #cgo line
	NoVectorizer         bool     // gcc's vectorizer is off where it could fuse a multiply and an add
	Logf                 func(format string, args ...any)
}

// A Package is an op that has been read and can be bound.
type Package struct {
	Spec
	Prefix  string // of every symbol
	Funcs   []function
	files   []*file // sources first
	Renamed []string
	system  []string // headers that are included and not copied
}

// Read reads the sources and all that they include.
func Read(spec Spec) (*Package, error) {
	if !token.IsIdentifier(spec.Package) || spec.Package == "_" {
		return nil, fmt.Errorf("the package name %q is not a Go identifier", spec.Package)
	}
	if spec.Dir == "" {
		return nil, errors.New("the package's directory is empty; use . for the current one")
	}
	p := &Package{Spec: spec}
	if err := p.readFiles(); err != nil {
		return nil, err
	}
	if err := p.refuseSourcesInDir(); err != nil {
		return nil, err
	}
	var exports []cdecl.Decl
	var macros []string
	for _, f := range p.files {
		if !f.embedded {
			exports, macros, p.Renamed = append(exports, f.Exports...), append(macros, f.Macros...), append(p.Renamed, f.Functions...)
			// The guard against such instructions cannot tell the op's own from the vectorizer's.
			p.NoVectorizer = p.NoVectorizer || strings.Contains(f.Text, "_fmaddsub_") || strings.Contains(f.Text, "_fmsubadd_")
		}
	}
	if err := p.bind(cdecl.Distinct(exports)); err != nil {
		return nil, err
	}
	// Every function that is not static gets a name for each target. A macro that
	// opens a function looks like one.
	p.Renamed = slices.DeleteFunc(p.Renamed, func(name string) bool { return slices.Contains(macros, name) })
	for _, f := range p.Funcs {
		p.Renamed = append(p.Renamed, f.Name)
	}
	slices.Sort(p.Renamed)
	p.Renamed = slices.Compact(p.Renamed)
	p.Prefix = fmt.Sprintf("simdop_%.6x", sha256.Sum256([]byte(p.identity())))
	return p, nil
}

func (p *Package) refuseSourcesInDir() error {
	dir, err := os.Stat(p.Dir)
	if err != nil {
		return nil // it is yet to be made
	}
	for _, f := range p.files {
		parent, err := os.Stat(filepath.Dir(f.path))
		if err != nil || f.embedded || !os.SameFile(dir, parent) || filepath.Ext(f.path) != ".c" {
			continue
		}
		if compiled, _ := build.Default.MatchFile(p.Dir, filepath.Base(f.path)); compiled {
			return fmt.Errorf("%s is in the package's directory, where cgo would compile it with no target; "+
				"move it to a subdirectory, or start it with a line //go:build ignore and a blank one", f.path)
		}
	}
	return nil
}

// identity is the import path, which no other package of a program has.
func (p *Package) identity() string {
	dir, _ := filepath.Abs(p.Dir)
	for below := ""; ; dir, below = filepath.Dir(dir), path.Join(filepath.Base(dir), below) {
		if mod, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil {
			return path.Join(modfile.ModulePath(mod), below)
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	p.Logf("%s is in no module, so its symbols are named after its sources", p.Dir)
	identity := p.Package
	for _, f := range p.files {
		identity += f.Text
	}
	return identity
}

// LinkFlags are those of the #cgo line, where a relative path starts from the package.
func (p *Package) LinkFlags() (flags []string) {
	for _, flag := range p.LDFlags {
		if dir, ok := strings.CutPrefix(flag, "-L"); ok && !filepath.IsAbs(dir) {
			flag = "-L${SRCDIR}/" + relativePath(p.Dir, dir)
		}
		if flag = filepath.ToSlash(flag); strings.Contains(flag, " ") {
			flag = `"` + flag + `"`
		}
		flags = append(flags, flag)
	}
	return append(flags, "-lm")
}

// relativePath returns the way from dir to path, with slashes.
func relativePath(dir, path string) string {
	path = resolve(path)
	if relative, err := filepath.Rel(resolve(dir), path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

// resolve follows the symbolic links in the part of path that exists, since ".."
// does not lead back through one.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	} else if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}
