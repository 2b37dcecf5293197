package gen

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/include"
)

// A file is a source or a header, which is copied into the package's directory:
// Go's build cache and go mod vendor see only the .h files there.
type file struct {
	*cdecl.File
	path     string
	info     fs.FileInfo
	embedded bool
	name     string  // of the copy
	included []*file // for each of Includes; nil for the system's
}

func (p *Cgo) readFiles() error {
	for _, source := range p.Sources {
		if _, err := p.add(source, false); err != nil {
			return err
		}
	}
	if len(p.files) < len(p.Sources) {
		return fmt.Errorf("a source is given twice in %q", p.Sources)
	}
	for i := 0; i < len(p.files); i++ { // the list grows meanwhile
		f := p.files[i]
		for _, in := range f.Includes {
			found, err := p.resolve(f, in)
			if err != nil {
				return err
			}
			f.included = append(f.included, found)
			if found == nil {
				p.system = append(p.system, in.Name)
			}
		}
	}
	return nil
}

// resolve searches as a compiler does. It leaves what it does not find to the compiler.
func (p *Cgo) resolve(from *file, in cdecl.Include) (*file, error) {
	if in.Name == "" {
		return nil, in.Errorf(`cannot follow an include that a macro names; write #include "name.h"`)
	}
	if _, err := fs.Stat(include.FS, in.Name); err == nil {
		return p.add(in.Name, true)
	}
	dirs := p.IncludeDirs
	if filepath.IsAbs(in.Name) {
		dirs = []string{""}
	} else if in.Quoted {
		dirs = slices.Insert(slices.Clone(dirs), 0, filepath.Dir(from.path))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, in.Name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return p.add(path, false)
		}
	}
	return nil, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (p *Cgo) add(path string, embedded bool) (*file, error) {
	f, read := &file{path: path, embedded: embedded}, include.FS.ReadFile
	if !embedded {
		f.info, _ = os.Stat(path)
		read = os.ReadFile
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	for _, seen := range p.files {
		if embedded && seen.path == path || os.SameFile(seen.info, f.info) {
			return seen, nil
		}
	}
	f.File = cdecl.Scan(path, text)
	if strings.Contains(f.Text, "\x00") {
		return nil, fmt.Errorf("%s holds zero bytes, as UTF-16 does; save it as UTF-8", path)
	}
	// With hyphens, Go cannot take a part of the name for a platform's.
	base := "simdop-" + notInName.ReplaceAllString(strings.ToLower(strings.TrimSuffix(filepath.Base(path), ".h")), "-")
	f.name = base + ".h"
	for n := 2; slices.ContainsFunc(p.files, func(seen *file) bool { return seen.name == f.name }); n++ {
		f.name = fmt.Sprintf("%s-%d.h", base, n)
	}
	p.files = append(p.files, f)
	return f, nil
}

// copy returns f with its includes renamed. Errors in it point at the original,
// by its path from dir, or as it was given if dir is empty.
func (f *file) copy(dir string) []byte {
	origin := f.path
	if dir != "" && !f.embedded {
		origin = relativePath(dir, origin)
	}
	text := fmt.Appendf(nil, "%s\n#line 1 %s\n", mark, strconv.Quote(filepath.ToSlash(origin)))
	done := 0
	for i, in := range f.Includes {
		if to := f.included[i]; to != nil {
			text, done = fmt.Appendf(text, "%s%q", f.Text[done:in.Start], to.name), in.End
		}
	}
	return append(text, strings.TrimSuffix(f.Text[done:], "\n")+"\n"...)
}
