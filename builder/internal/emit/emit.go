// Package emit makes the files that both kinds of generated package have: the Go functions,
// their checks and their twins. Packages asm and cgo add those of each kind. None of them
// runs a compiler or touches the disk.
package emit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/simd"
)

// A Spec is what the op's author has asked for.
type Spec struct {
	Name            string
	Targets         []simd.Target
	Macros          []string // as -DNAME=VALUE and -UNAME
	Includes        []string // the files of -include, which only --asm takes
	CFlags, LDFlags []string
	NoVectorizer    bool // gcc's vectorizer is off where it could fuse a multiply and an add
}

// A Package is the API of one.
type Package struct {
	Spec
	Funcs   []Function
	Structs []bind.Type // each after those that it holds
}

// NewPackage binds exports, and gives them Go's names. sources are for an error to name.
func NewPackage(spec Spec, sources []string, exports []bind.Decl) (*Package, error) {
	p := &Package{Spec: spec}
	if len(exports) == 0 {
		return nil, fmt.Errorf("%s exports nothing; include <simdop/op.h> and mark a function with SIMDOP_EXPORT", strings.Join(sources, ", "))
	}
	for _, d := range exports {
		bound, err := d.Bind()
		if err != nil {
			return nil, err
		}
		f := Function{Func: bound, GoName: bind.GoName(d.Name)}
		other := slices.IndexFunc(p.Funcs, func(g Function) bool { return g.GoName == f.GoName })
		switch {
		case other >= 0 && p.Funcs[other].Name == f.Name:
			return nil, d.Errorf("%s has another prototype at %v, or one with other types or bounds on another target; give all targets the same one", f.Name, p.Funcs[other].Position)
		case other >= 0:
			return nil, d.Errorf("%s and %s would both be %s in Go; rename one", p.Funcs[other].Name, f.Name, f.GoName)
		case f.GoName == "Target" || f.GoName == "C" || !bind.IsExportable(f.GoName):
			return nil, d.Errorf("%s would be %q in Go, which the package cannot export; rename it", f.Name, f.GoName)
		}
		f.nameParams()
		p.Funcs = append(p.Funcs, f)
	}
	return p, p.collectStructs()
}

// collectStructs lists the functions' structs, and refuses a name that is taken.
func (p *Package) collectStructs() (err error) {
	for _, f := range p.Funcs {
		f.Walk(func(t bind.Type) {
			i := slices.IndexFunc(p.Structs, func(u bind.Type) bool { return u.Go == t.Go })
			switch {
			case !t.IsStruct() || i >= 0 && p.Structs[i].C == t.C && p.Structs[i].Equal(t):
			case i >= 0 || t.Go == "Target" || t.Go == "C" || slices.ContainsFunc(p.Funcs, func(g Function) bool { return g.GoName == t.Go }):
				err = cmp.Or(err, f.Errorf("%s: the struct %s would be %s in Go, and so would something else; rename one", f.Name, t.C, t.Go))
			default:
				p.Structs = append(p.Structs, t)
			}
		})
	}
	return err
}

// HasSlices reports whether any function takes an array, which is passed with package unsafe.
func (p *Package) HasSlices() bool {
	return slices.ContainsFunc(p.Funcs, func(f Function) bool {
		return slices.ContainsFunc(f.Params, func(p bind.Param) bool { return p.Bound != nil })
	})
}

// HasStructResult reports whether any function returns a struct.
func (p *Package) HasStructResult() bool {
	return slices.ContainsFunc(p.Funcs, func(f Function) bool { return f.Result.IsStruct() })
}

// Files are all that gen keeps up to date in a package.
type Files struct {
	ByName map[string][]byte
	Needs  string // what a twin that is yet to be written says of its function
}

// Complete adds the files that both kinds have to those of one. The twins run under the build constraint twinsRun.
func (p *Package) Complete(byName map[string][]byte, twinsRun, needs string) (files Files, err error) {
	data := struct {
		*Package
		Constraint string
	}{p, twinsRun}
	for _, name := range []string{"api.go", "checks.go", "twins.go"} {
		if byName["simdop_"+name], err = templates.Render(name, data); err != nil {
			return Files{}, err
		}
	}
	return Files{byName, needs}, nil
}

// NewTwin returns the file in which the author is to write f's twin.
func (p *Package) NewTwin(f Function, needs string) ([]byte, error) {
	return templates.Render("twin.go", map[string]any{"Name": p.Name, "Func": f, "Needs": needs})
}
