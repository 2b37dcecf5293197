package adam_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Users cannot import an internal package, so go doc must not show them its names.
func TestNoExportedDeclarationNamesAnInternalPackage(t *testing.T) {
	for _, dir := range []string{".", "gorgonia", "half", "mpi", "weights"} {
		sources, err := filepath.Glob(filepath.Join(dir, "*.go"))
		must(t, err)
		if len(sources) == 0 {
			t.Errorf("%s has no Go files", dir)
		}
		for _, source := range sources {
			if !strings.HasSuffix(source, "_test.go") {
				wantNoInternalNames(t, source)
			}
		}
	}
}

func wantNoInternalNames(t *testing.T, source string) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, source, nil, parser.SkipObjectResolution)
	must(t, err)
	isInternal := internalImports(t, file)
	ast.FileExports(file) // drops the declarations, fields and methods that are not exported
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.BlockStmt: // go doc shows no function's body
			return false
		case *ast.SelectorExpr:
			qualifier, isName := node.X.(*ast.Ident)
			if isName && isInternal[qualifier.Name] {
				t.Errorf("%s: go doc shows %s.%s", positions.Position(node.Pos()), qualifier.Name, node.Sel.Name)
			}
		}
		return true
	})
}

// internalImports returns the names under which a file imports internal packages.
func internalImports(t *testing.T, file *ast.File) map[string]bool {
	names := map[string]bool{}
	for _, spec := range file.Imports {
		importPath, err := strconv.Unquote(spec.Path.Value)
		must(t, err)
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		names[name] = strings.Contains(importPath+"/", "/internal/")
	}
	return names
}
