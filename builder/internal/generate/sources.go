package generate

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit/cgo"
	"github.com/simdop/simdop/builder/internal/include"
)

// readOp reads the sources of a cgo package, and all that they include.
func (j *job) readOp() (*cgo.Op, error) {
	r := &sourceReader{job: j}
	if err := r.readAll(); err != nil {
		return nil, err
	}
	for _, f := range r.files {
		if f.IsOurs {
			continue
		}
		if err := j.refuseInDir(f.Path); err != nil {
			return nil, err
		}
		if strings.Contains(strings.ToLower(f.Text), ".incbin") {
			return nil, fmt.Errorf("%s has .incbin, and a cgo package can neither hold that file nor see it change; make it an array, or generate with --asm", f.Path)
		}
	}
	return &cgo.Op{Spec: j.spec, Sources: j.op.Sources, Files: r.files, Identity: j.identity(r.files), LinkFlags: j.linkFlags()}, nil
}

type sourceReader struct {
	*job
	files []*cgo.File
	infos []fs.FileInfo // of each; nil for one of ours
}

func (r *sourceReader) readAll() error {
	for _, source := range r.op.Sources {
		if _, err := r.add(source, false); err != nil {
			return err
		}
	}
	if len(r.files) < len(r.op.Sources) {
		return fmt.Errorf("a source is given twice in %q", r.op.Sources)
	}
	for i := 0; i < len(r.files); i++ { // the list grows meanwhile
		f := r.files[i]
		for _, in := range f.Includes {
			found, err := r.resolve(f, in)
			if err != nil {
				return err
			}
			f.Included = append(f.Included, found)
		}
	}
	return nil
}

// resolve searches as a compiler does. It leaves what it does not find to the compiler.
func (r *sourceReader) resolve(from *cgo.File, in bind.Include) (*cgo.File, error) {
	if in.Name == "" {
		return nil, in.Errorf(`cannot follow an include that a macro names; write #include "name.h"`)
	}
	if _, err := fs.Stat(include.FS, in.Name); err == nil {
		return r.add(in.Name, true)
	}
	dirs := r.includeDirs
	if filepath.IsAbs(in.Name) {
		dirs = []string{""}
	} else if in.Quoted {
		dirs = slices.Insert(slices.Clone(dirs), 0, filepath.Dir(from.Path))
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, in.Name)
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			return r.add(path, false)
		}
	}
	return nil, nil
}

// add returns a file, which it reads unless it has done so before.
func (r *sourceReader) add(path string, isOurs bool) (*cgo.File, error) {
	f := &cgo.File{Path: path, Origin: path, IsOurs: isOurs}
	read := include.FS.ReadFile
	var info fs.FileInfo
	if !isOurs {
		f.Origin = relativePath(r.Dir, path)
		read = os.ReadFile
		info, _ = os.Stat(path)
	}
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	for i, seen := range r.files {
		if isOurs && seen.Path == path || os.SameFile(r.infos[i], info) {
			return seen, nil
		}
	}
	f.File = bind.Scan(path, text)
	if strings.Contains(f.Text, "\x00") {
		return nil, fmt.Errorf("%s holds zero bytes, as UTF-16 does; save it as UTF-8", path)
	}
	r.files = append(r.files, f)
	r.infos = append(r.infos, info)
	return f, nil
}

// identity is the import path, which no other package of a program has.
func (j *job) identity(files []*cgo.File) string {
	dir, _ := filepath.Abs(j.Dir)
	below := ""
	for {
		if mod, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil {
			return path.Join(modfile.ModulePath(mod), below)
		}
		if dir == filepath.Dir(dir) {
			break
		}
		below = path.Join(filepath.Base(dir), below)
		dir = filepath.Dir(dir)
	}
	j.Logf("%s is in no module, so its symbols are named after its sources", j.Dir)
	identity := j.Package
	for _, f := range files {
		identity += f.Text
	}
	return identity
}

// linkFlags are those of the #cgo line, where a relative path starts from the package.
func (j *job) linkFlags() (flags []string) {
	for _, flag := range j.spec.LDFlags {
		if dir, ok := strings.CutPrefix(flag, "-L"); ok && !filepath.IsAbs(dir) {
			flag = "-L${SRCDIR}/" + relativePath(j.Dir, dir)
		}
		flag = filepath.ToSlash(flag)
		if strings.Contains(flag, " ") {
			flag = `"` + flag + `"`
		}
		flags = append(flags, flag)
	}
	return append(flags, "-lm")
}
