package gen

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/simd"
)

// A Cgo package holds the op's C, for its users to compile.
//
// Each source is copied to a header, and each target has a small C file that
// turns on its instructions with a pragma and includes that header. So one package
// holds every variant, with no flag that a #cgo line would refuse.
type Cgo struct {
	Package
	Prefix  string  // of every symbol
	files   []*file // sources first
	Renamed []string
	system  []string // headers that are included and not copied

	SetsMode bool // the op may set the floating-point mode, so each call puts it back
}

// ReadCgo reads the sources and all that they include.
func ReadCgo(spec Spec) (*Cgo, error) {
	p := &Cgo{Package: Package{Spec: spec}}
	if err := p.readFiles(); err != nil {
		return nil, err
	}
	for _, f := range p.files {
		if !f.embedded {
			if err := p.refuseInDir(f.path); err != nil {
				return nil, err
			}
			if strings.Contains(strings.ToLower(f.Text), ".incbin") {
				return nil, fmt.Errorf("%s has .incbin, and a cgo package can neither hold that file nor see it change; make it an array, or generate with --asm", f.path)
			}
			p.SetsMode = p.SetsMode || cdecl.MaySetMode(f.Text)
			// The guard against such instructions cannot tell the op's own from the vectorizer's.
			p.NoVectorizer = p.NoVectorizer || strings.Contains(f.Text, "_fmaddsub_") || strings.Contains(f.Text, "_fmsubadd_")
		}
	}
	p.Prefix = fmt.Sprintf("simdop_%.6x", sha256.Sum256([]byte(p.identity())))
	return p, nil
}

// BindAsWritten binds the prototypes with no preprocessor, in every branch of an #if.
// It fails for one that has a macro, a typedef or a named constant, and wherever only a
// compiler can tell which attributes and marks a function has.
func (p *Cgo) BindAsWritten() error {
	var exports []cdecl.Decl
	texts := slices.Clone(p.Macros)
	for _, f := range p.files {
		if !f.embedded {
			exports = append(exports, cdecl.WithoutMark(f.Exports, cdecl.MarkStack)...)
			texts = append(texts, f.Text)
		}
	}
	if word := cdecl.ConventionIn(strings.Join(texts, "\n")); word != "" {
		return fmt.Errorf("%s has %s, which may change how a function is called, and takes a C compiler to understand; install one", strings.Join(p.Sources, ", "), word)
	}
	distinct := cdecl.Distinct(exports)
	for _, d := range exports {
		if d.HasTypeAmong(p.macros()) {
			return d.Errorf("%s has a macro in its prototype, which takes a C compiler to understand; install one", d.Name)
		}
		lostMark := func(kept cdecl.Decl) bool { return kept.Name == d.Name && !kept.HasMark(cdecl.MarkNoEscape) }
		if d.HasMark(cdecl.MarkNoEscape) && slices.ContainsFunc(distinct, lostMark) {
			return d.Errorf("%s has %s only within an #if, which takes a C compiler to understand; install one, or mark each of its declarations", d.Name, cdecl.MarkNoEscape)
		}
	}
	return p.Bind(distinct)
}

// macros names those that the op and its flags define.
func (p *Cgo) macros() (names []string) {
	for _, flag := range p.Macros {
		names = append(names, strings.FieldsFunc(flag[2:], func(r rune) bool { return r == '=' || r == '(' })[0])
	}
	for _, f := range p.files {
		if !f.embedded {
			names = append(names, f.Macros...)
		}
	}
	return names
}

// Bind makes exports the package's functions.
func (p *Cgo) Bind(exports []cdecl.Decl) error {
	if err := p.bind(exports); err != nil {
		return err
	}
	// Every function that is not static gets a name for each target. A macro that
	// opens a function looks like one.
	macros := p.macros()
	for _, f := range p.files {
		if !f.embedded {
			p.Renamed = append(p.Renamed, slices.DeleteFunc(f.Functions, func(name string) bool { return slices.Contains(macros, name) })...)
		}
	}
	for _, f := range p.Funcs {
		p.Renamed = append(p.Renamed, f.Name)
	}
	slices.Sort(p.Renamed)
	p.Renamed = slices.Compact(p.Renamed)
	if cdecl.HasPlainChar(exports) {
		p.CFlags = append(p.CFlags, "-funsigned-char")
	}
	return nil
}

// HasUnsignedChar reports whether the package makes plain char unsigned.
func (p *Cgo) HasUnsignedChar() bool { return slices.Contains(p.CFlags, "-funsigned-char") }

// HasOwnTypes reports whether a prototype may have an enum or a struct, whose layout flags can change.
func (p *Cgo) HasOwnTypes() bool {
	return slices.ContainsFunc(p.Funcs, func(f function) bool { return f.Facts != nil && len(f.Facts.Types) > 0 })
}

// identity is the import path, which no other package of a program has.
func (p *Cgo) identity() string {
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
	identity := p.Name
	for _, f := range p.files {
		identity += f.Text
	}
	return identity
}

// LinkFlags are those of the #cgo line, where a relative path starts from the package.
func (p *Cgo) LinkFlags() (flags []string) {
	for _, flag := range p.LDFlags {
		if dir, ok := strings.CutPrefix(flag, "-L"); ok && !filepath.IsAbs(dir) {
			flag = "-L${SRCDIR}/" + relativePath(p.Dir, dir)
		}
		flag = filepath.ToSlash(flag)
		if strings.Contains(flag, " ") {
			flag = `"` + flag + `"`
		}
		flags = append(flags, flag)
	}
	return append(flags, "-lm")
}

// A variant is one source compiled for one target.
type variant struct {
	*Cgo
	Target simd.Target
	Header string
	Trial  bool // it is for the builder to compile, and not to keep
}

var standardHeaders = strings.Fields("stddef.h stdint.h stdlib.h stdio.h string.h math.h")

// System lists the headers that must be read before functions are renamed and
// given a target: the standard ones that the op includes, and the intrinsics, which
// a system header of someone else's may include too.
func (v variant) System() []string {
	headers := slices.DeleteFunc(slices.Clone(standardHeaders), func(name string) bool { return !slices.Contains(v.system, name) })
	isForeign := func(name string) bool { return !slices.Contains(standardHeaders, name) }
	if arch := v.Target.Arch(); arch != "" && slices.ContainsFunc(v.system, isForeign) {
		headers = append(headers, intrinsicHeaders[arch])
	}
	return headers
}

// UnsignedChar is the C that goes with that flag, if the package has it.
func (v variant) UnsignedChar() string {
	if v.HasUnsignedChar() {
		return include.UnsignedChar
	}
	return ""
}

// HasMath reports whether the op includes math.h.
func (v variant) HasMath() bool { return slices.Contains(v.system, "math.h") }

// DispatchFile is the C file that calls the variants.
const DispatchFile = "simdop_dispatch.c"

// VariantFiles names the C file of each source for t.
func (p *Cgo) VariantFiles(t simd.Target) (names []string) {
	for _, f := range p.files[:len(p.Sources)] {
		names = append(names, fmt.Sprintf("%s-%v.c", strings.TrimSuffix(f.name, ".h"), t))
	}
	return names
}

// cFiles returns the C side of the package by name: as it is written, or for a trial.
func (p *Cgo) cFiles(trial bool) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, f := range p.files {
		files[f.name] = f.copy(p.Dir)
		if trial {
			files[f.name] = f.copy("")
		}
	}
	for _, t := range p.Targets {
		for i, name := range p.VariantFiles(t) {
			if files[name], err = render("variant.c", variant{p, t, p.files[i].name, trial}); err != nil {
				return nil, err
			}
		}
	}
	files[DispatchFile], err = render("dispatch.c", p)
	return files, err
}

// WriteC writes the C side of the package to dir, for a trial compilation.
func (p *Cgo) WriteC(dir string) error {
	files, err := p.cFiles(true)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o666))
	}
	return err
}

// Write brings the package's directory up to date.
func (p *Cgo) Write() error {
	files, err := p.cFiles(false)
	if err == nil {
		files["simdop_cgo.go"], err = render("cgo.go", p)
	}
	if err != nil {
		return err
	}
	return p.write(files, "!cgo", "needs cgo: build with CGO_ENABLED=1 and a C compiler")
}
