package gen

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/simdop/simdop/simd"
)

// WriteC writes the C side of the package to an empty directory, for a trial
// compilation of the targets that keep accepts. It returns the files to compile.
func (p *Package) WriteC(dir string, keep func(simd.Target) bool) (sources []string, err error) {
	files, err := p.cFiles("", keep)
	for _, name := range sortedNames(files) {
		path := filepath.Join(dir, name)
		if err = errors.Join(err, os.WriteFile(path, files[name], 0o666)); filepath.Ext(name) == ".c" {
			sources = append(sources, path)
		}
	}
	return sources, err
}

// Write brings the package's directory up to date, through write. It first makes
// sure that it would replace no file of someone else's.
func (p *Package) Write(write func(path string, content []byte) error) error {
	files, err := p.allFiles()
	if err != nil {
		return err
	}
	found, err := p.survey()
	if err != nil {
		return err
	}
	for _, f := range p.Funcs {
		if declared, ok := found.funcs[f.Twin()]; !ok {
			data := map[string]any{"Package": p.Package, "Func": f}
			if files[strings.ToLower(f.GoName)+"_twin.go"], err = render("twin.go", data); err != nil {
				return err
			}
		} else if declared != f.GoType() {
			p.Logf("%s is a %s, and must now be a %s; until it is, the package needs cgo", f.Twin(), declared, f.GoType())
		}
	}
	for _, name := range sortedNames(files) {
		if _, err := os.Lstat(filepath.Join(p.Dir, name)); err == nil && found.ours[name] == nil {
			return fmt.Errorf("%s is in the way, and simdop gen did not write it as it is; rename it", filepath.Join(p.Dir, name))
		}
	}

	if err := os.MkdirAll(p.Dir, 0o777); err != nil {
		return err
	}
	for _, name := range sortedNames(files) {
		if !bytes.Equal(files[name], found.ours[name]) {
			err = errors.Join(err, write(filepath.Join(p.Dir, name), files[name]))
		}
		delete(found.ours, name)
	}
	for stale := range found.ours {
		err = errors.Join(err, os.Remove(filepath.Join(p.Dir, stale)))
	}
	return err
}

// contents is what the package's directory holds.
type contents struct {
	ours  map[string][]byte
	funcs map[string]string // the author's, with their types
}

func (p *Package) survey() (contents, error) {
	found := contents{map[string][]byte{}, map[string]string{}}
	entries, err := os.ReadDir(p.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	for _, e := range entries {
		name, ext := e.Name(), filepath.Ext(e.Name())
		if e.IsDir() || ext != ".go" && ext != ".c" && ext != ".h" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(p.Dir, name))
		if err != nil {
			return found, err
		}
		if strings.HasPrefix(name, "simdop") && bytes.HasPrefix(text, []byte(mark)) {
			found.ours[name] = text
		} else if ext == ".go" {
			tree, _ := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution) // as much as parses
			for _, d := range tree.Decls {
				if f, ok := d.(*ast.FuncDecl); ok && f.Recv == nil {
					found.funcs[f.Name.Name] = strings.TrimSpace("func(" + typesOf(f.Type.Params) + ") " + typesOf(f.Type.Results))
				}
			}
		}
	}
	return found, nil
}

func typesOf(fields *ast.FieldList) string {
	var names []string
	if fields != nil {
		for _, f := range fields.List {
			for range max(len(f.Names), 1) {
				names = append(names, types.ExprString(f.Type))
			}
		}
	}
	return strings.Join(names, ", ")
}
