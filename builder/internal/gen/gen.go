// Package gen turns an op into the files of a Go package, of one of two kinds: a
// [Cgo] package holds the op's C, and an [Asm] package its compiled code.
package gen

import (
	"errors"
	"fmt"
	"go/build"
	"go/token"
	"os"
	"path/filepath"
	"slices"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/simd"
)

// A Spec says what to generate.
type Spec struct {
	Dir, Name            string
	Sources, IncludeDirs []string
	Targets              []simd.Target
	Macros               []string // as -DNAME=VALUE and -UNAME
	CFlags, LDFlags      []string // allowed on a #cgo line
	NoVectorizer         bool     // gcc's vectorizer is off where it could fuse a multiply and an add
	CheckOnly            bool     // nothing is written, and a file that would change is an error
	Logf                 func(format string, args ...any)
}

// A Package is what both kinds have: the Go functions, their checks and their twins.
type Package struct {
	Spec
	Funcs   []function
	Structs []cdecl.Type // each after those that it holds
}

// Validate refuses a spec that no package can come of.
func (s *Spec) Validate() error {
	if !token.IsIdentifier(s.Name) || s.Name == "_" {
		return fmt.Errorf("the package name %q is not a Go identifier", s.Name)
	}
	if s.Dir == "" {
		return errors.New("the package's directory is empty; use . for the current one")
	}
	for _, source := range s.Sources {
		if err := s.refuseInDir(source); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spec) refuseInDir(path string) error {
	dir, _ := os.Stat(s.Dir) // it may be yet to be made
	parent, _ := os.Stat(filepath.Dir(path))
	if !os.SameFile(dir, parent) || filepath.Ext(path) != ".c" && !cdecl.IsCXX(path) {
		return nil
	}
	if compiled, _ := build.Default.MatchFile(s.Dir, filepath.Base(path)); compiled {
		return fmt.Errorf("%s is in the package's directory, where go build would take it for the package's own; "+
			"move it to a subdirectory, or start it with a line //go:build ignore and a blank one", path)
	}
	return nil
}

// HasSlices reports whether any function takes an array, which is passed with package unsafe.
func (p *Package) HasSlices() bool {
	return slices.ContainsFunc(p.Funcs, func(f function) bool {
		return slices.ContainsFunc(f.Params, func(p cdecl.Param) bool { return p.Bound != nil })
	})
}

// HasStructResult reports whether any function returns a struct.
func (p *Package) HasStructResult() bool {
	return slices.ContainsFunc(p.Funcs, func(f function) bool { return f.Result.IsStruct() })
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

// Flags returns the user's own flags for a compiler.
func (s *Spec) Flags() []string {
	flags := slices.Concat(s.Macros, s.CFlags)
	for _, dir := range s.IncludeDirs {
		flags = append(flags, "-I"+dir)
	}
	return flags
}
