package cgo

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
)

// An Op is the text of one, as it has been read from the disk.
type Op struct {
	emit.Spec
	Sources   []string
	Files     []*File  // the sources first, and then all that they include
	Identity  string   // what no other package of a program has
	LinkFlags []string // for the #cgo line
}

func (op *Op) usersFiles() []*File {
	return slices.DeleteFunc(slices.Clone(op.Files), func(f *File) bool { return f.IsOurs })
}

// BindAsWritten binds the prototypes with no preprocessor, in every branch of an #if.
// It fails for one that has a macro, a typedef or a named constant, and wherever only a
// compiler can tell which attributes and marks a function has.
func (op *Op) BindAsWritten() (*Package, error) {
	var exports []bind.Decl
	texts := slices.Clone(op.Macros)
	for _, f := range op.usersFiles() {
		exports = append(exports, bind.WithoutAsmMarks(f.Exports)...)
		texts = append(texts, f.Text)
	}
	if word := bind.ConventionIn(strings.Join(texts, "\n")); word != "" {
		return nil, fmt.Errorf("%s has %s, which may change how a function is called, and takes a C compiler to understand; install one", strings.Join(op.Sources, ", "), word)
	}
	distinct := bind.Distinct(exports)
	for _, d := range exports {
		if d.HasTypeAmong(op.macros()) {
			return nil, d.Errorf("%s has a macro in its prototype, which takes a C compiler to understand; install one", d.Name)
		}
		lostMark := func(kept bind.Decl) bool { return kept.Name == d.Name && !kept.HasMark(bind.MarkNoEscape) }
		if d.HasMark(bind.MarkNoEscape) && slices.ContainsFunc(distinct, lostMark) {
			return nil, d.Errorf("%s has %s only within an #if, which takes a C compiler to understand; install one, or mark each of its declarations", d.Name, bind.MarkNoEscape)
		}
	}
	return op.Bind(distinct)
}

// macros names those that the op and its flags define.
func (op *Op) macros() (names []string) {
	for _, flag := range op.Macros {
		names = append(names, strings.FieldsFunc(flag[2:], func(r rune) bool { return r == '=' || r == '(' })[0])
	}
	for _, f := range op.usersFiles() {
		names = append(names, f.Macros...)
	}
	return names
}

// Bind returns the package whose functions are exports.
func (op *Op) Bind(exports []bind.Decl) (*Package, error) {
	api, err := emit.NewPackage(op.Spec, op.Sources, exports)
	if err != nil {
		return nil, err
	}
	p := &Package{Package: api, op: op, Prefix: fmt.Sprintf("simdop_%.6x", sha256.Sum256([]byte(op.Identity)))}
	p.copies = nameCopies(op.Files)
	p.Renamed = op.renamed(api.Funcs)
	for _, f := range op.usersFiles() {
		p.SetsMode = p.SetsMode || bind.MaySetMode(f.Text)
		// The guard against such instructions cannot tell the op's own from the vectorizer's.
		p.NoVectorizer = p.NoVectorizer || strings.Contains(f.Text, "_fmaddsub_") || strings.Contains(f.Text, "_fmsubadd_")
	}
	if bind.HasPlainChar(exports) {
		p.CFlags = append(slices.Clip(p.CFlags), "-funsigned-char")
	}
	return p, nil
}

// renamed lists the functions that are not static, each of which gets a name for each target.
func (op *Op) renamed(exports []emit.Function) (names []string) {
	for _, f := range op.usersFiles() {
		names = append(names, f.Functions...)
	}
	macros := op.macros() // one that opens a function looks like one
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(macros, name) })
	for _, f := range exports {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
