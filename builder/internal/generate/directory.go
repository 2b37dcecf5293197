package generate

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/builder/internal/output"
)

// write makes files the package's, and starts the twins that it lacks. It removes
// what gen wrote before, and replaces no file of someone else's.
func (j *job) write(p *emit.Package, files emit.Files) error {
	found, err := j.survey(p)
	if err != nil {
		return err
	}
	byName := files.ByName
	for _, f := range p.Funcs {
		declared, isWritten := found.funcs[f.Twin()]
		if !isWritten {
			if byName[found.newTwinFile(f)], err = p.NewTwin(f, files.Needs); err != nil {
				return err
			}
		} else if !isSameType(declared, f.GoType()) {
			j.Logf("%s is a %s, and must now be a %s; until it is, the package does not build where its twins run", f.Twin(), declared, f.GoType())
		}
	}
	for _, name := range found.ours {
		if _, ok := byName[name]; !ok {
			byName[name] = nil // it is stale
		}
	}
	var changes []output.File
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		changes = append(changes, output.File{Path: filepath.Join(j.Dir, name), Content: byName[name], Mode: 0o666})
	}
	if j.CheckOnly {
		return output.Check(changes, isOurs)
	}
	return output.Write(changes, isOurs)
}

func isSameType(a, b string) bool {
	return strings.ReplaceAll(a, "byte", "uint8") == strings.ReplaceAll(b, "byte", "uint8")
}

func isOurs(content []byte) bool { return bytes.HasPrefix(content, []byte(emit.Mark)) }

// contents is what the package's directory holds.
type contents struct {
	ours  []string
	funcs map[string]string // the author's, with their types
	twins map[string]bool   // the files that hold one of the package's twins, or are about to
}

// newTwinFile names the file in which f's twin starts. AB and Ab cannot both have ab_twin.go.
func (c contents) newTwinFile(f emit.Function) string {
	base := strings.ToLower(f.GoName)
	name := base + "_twin.go"
	for n := 2; c.twins[name]; n++ {
		name = fmt.Sprintf("%s_%d_twin.go", base, n)
	}
	c.twins[name] = true
	return name
}

func (j *job) survey(p *emit.Package) (contents, error) {
	found := contents{funcs: map[string]string{}, twins: map[string]bool{}}
	entries, err := os.ReadDir(j.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	for _, e := range entries {
		name, ext := e.Name(), filepath.Ext(e.Name())
		if e.IsDir() || !slices.Contains([]string{".go", ".c", ".h", ".s"}, ext) || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(j.Dir, name))
		if err != nil {
			return found, err
		}
		if strings.HasPrefix(name, "simdop") && isOurs(text) {
			found.ours = append(found.ours, name)
		} else if ext == ".go" {
			tree, _ := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution) // as much as parses
			for _, d := range tree.Decls {
				if f, ok := d.(*ast.FuncDecl); ok && f.Recv == nil {
					found.funcs[f.Name.Name] = strings.TrimSpace("func(" + typesOf(f.Type.Params) + ") " + typesOf(f.Type.Results))
					if slices.ContainsFunc(p.Funcs, func(g emit.Function) bool { return g.Twin() == f.Name.Name }) {
						found.twins[name] = true
					}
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
