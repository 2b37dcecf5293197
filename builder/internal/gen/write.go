package gen

import (
	"bytes"
	"context"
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

	"github.com/simdop/simdop/builder/internal/output"
)

// write adds what both kinds have to files, and makes them the package's. It removes
// what gen wrote before, and replaces no file of someone else's. The twins run
// under the build constraint twinsRun, and one that is yet to be written panics with needs.
func (p *Package) write(files map[string][]byte, twinsRun, needs string) (err error) {
	for _, name := range []string{"api.go", "checks.go", "twins.go"} {
		data := struct {
			*Package
			Constraint string
		}{p, twinsRun}
		if files["simdop_"+name], err = render(name, data); err != nil {
			return err
		}
	}
	found, err := p.survey()
	if err != nil {
		return err
	}
	for _, f := range p.Funcs {
		if declared, ok := found.funcs[f.Twin()]; !ok {
			data := map[string]any{"Name": p.Name, "Func": f, "Needs": needs}
			if files[found.newTwinFile(f)], err = render("twin.go", data); err != nil {
				return err
			}
		} else if strings.ReplaceAll(declared, "byte", "uint8") != strings.ReplaceAll(f.GoType(), "byte", "uint8") {
			p.Logf("%s is a %s, and must now be a %s; until it is, the package does not build where its twins run", f.Twin(), declared, f.GoType())
		}
	}
	for _, name := range found.ours {
		if _, ok := files[name]; !ok {
			files[name] = nil // it is stale
		}
	}
	var changes []output.File
	for _, name := range slices.Sorted(maps.Keys(files)) {
		changes = append(changes, output.File{Path: filepath.Join(p.Dir, name), Content: files[name], Mode: 0o666})
	}
	if p.CheckOnly {
		return output.Check(changes, isOurs)
	}
	return output.Write(changes, isOurs)
}

type checkOnlyKey struct{}

// WithCheckOnly is how the command asks for [Spec.CheckOnly], which package builder does not offer.
func WithCheckOnly(ctx context.Context, checkOnly bool) context.Context {
	return context.WithValue(ctx, checkOnlyKey{}, checkOnly)
}

// IsCheckOnly returns what [WithCheckOnly] has set.
func IsCheckOnly(ctx context.Context) bool { return ctx.Value(checkOnlyKey{}) == true }

func isOurs(content []byte) bool { return bytes.HasPrefix(content, []byte(mark)) }

// contents is what the package's directory holds.
type contents struct {
	ours  []string
	funcs map[string]string // the author's, with their types
	twins map[string]bool   // the files that hold one of the package's twins, or are about to
}

// newTwinFile names the file in which f's twin starts. AB and Ab cannot both have ab_twin.go.
func (c contents) newTwinFile(f function) string {
	base := strings.ToLower(f.GoName)
	name := base + "_twin.go"
	for n := 2; c.twins[name]; n++ {
		name = fmt.Sprintf("%s_%d_twin.go", base, n)
	}
	c.twins[name] = true
	return name
}

func (p *Package) survey() (contents, error) {
	found := contents{funcs: map[string]string{}, twins: map[string]bool{}}
	entries, err := os.ReadDir(p.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	for _, e := range entries {
		name, ext := e.Name(), filepath.Ext(e.Name())
		if e.IsDir() || !slices.Contains([]string{".go", ".c", ".h", ".s"}, ext) || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(p.Dir, name))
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
					if slices.ContainsFunc(p.Funcs, func(g function) bool { return g.Twin() == f.Name.Name }) {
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
