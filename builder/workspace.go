package builder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/cache"
	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/simd"
)

// A workspace is a compiler, and a directory for its output that holds our headers.
type workspace struct {
	*toolchain
	dir string
}

// inWorkspace calls work with a new workspace, and then removes it.
func (tc *toolchain) inWorkspace(work func(*workspace) error) error {
	dir, err := os.MkdirTemp("", "simdop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.CopyFS(dir, include.FS), os.WriteFile(filepath.Join(dir, unsignedCharHeader), []byte(include.UnsignedChar), 0o666)); err != nil {
		return err
	}
	return work(&workspace{tc, dir})
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

const unsignedCharHeader = "unsigned_char.h"

// unsignedChar returns the flags that make plain char what Go's byte is.
func (w *workspace) unsignedChar() []string {
	return []string{"-funsigned-char", "-include", w.path(unsignedCharHeader)}
}

// invoke runs the compiler, and returns its output, which is also the named file of the workspace.
func (w *workspace) invoke(ctx context.Context, args []string, stdin []byte, name string) ([]byte, error) {
	if w.defines("__clang__") { // every stage gets all flags, and with -Werror the unused ones would fail it
		args = append([]string{"-Qunused-arguments"}, args...)
	}
	return w.run(ctx, slices.Concat(w.cc, args), stdin, w.path(name))
}

// predefined returns the macros that the compiler defines under flags.
func (w *workspace) predefined(ctx context.Context, flags []string) (macros, error) {
	text, err := w.invoke(ctx, slices.Concat(w.flagsForOwnC(flags), []string{"-w", "-dM", "-E", "-x", "c", "-"}), nil, "macros.txt")
	m := macros{}
	for line := range strings.Lines(string(text)) {
		if definition, ok := strings.CutPrefix(strings.TrimSpace(line), "#define "); ok {
			name, value, _ := strings.Cut(definition, " ")
			m[name] = value
		}
	}
	return m, err
}

// librarySuffix ends the name of a shared library on the compiler's platform.
func (tc *toolchain) librarySuffix() string {
	switch {
	case tc.defines("__APPLE__"):
		return ".dylib"
	case tc.defines("_WIN32"):
		return ".dll"
	}
	return ".so"
}

// link returns the shared library of the named op, from the linker's inputs and
// flags in inputs, and from a C source, which may be nil.
//
// Everywhere an undefined symbol is an error, a library's calls to its own
// functions stay inside it, and the same inputs give the same bytes.
func (w *workspace) link(ctx context.Context, name string, flags, inputs []string, source []byte) ([]byte, error) {
	file := "lib" + name + w.librarySuffix()
	args := slices.Concat(w.flagsForOwnC(flags), []string{"-x", "none"}, inputs)
	if source != nil {
		args = append(args, "-x", "c", "-")
	}
	given := func(prefix string) bool {
		return slices.ContainsFunc(slices.Concat(w.cc, args), func(arg string) bool { return strings.HasPrefix(arg, prefix) })
	}
	// These would link in code that makes the loading thread flush subnormals.
	if given("-Ofast") || given("-ffast-math") || given("-funsafe-math-optimizations") {
		args = append(args, "-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations")
	}
	switch w.librarySuffix() {
	case ".dylib":
		args = append(args, "-dynamiclib", "-install_name", "@rpath/"+file)
	case ".dll":
		args = append(args, "-shared", "-Wl,--no-insert-timestamp,--disable-auto-image-base")
	default:
		if !given("-fsanitize") { // clang leaves a sanitizer's functions to the program
			args = append(args, "-Wl,-z,defs")
		}
		args = append(args, "-shared", "-fPIC", "-Wl,-Bsymbolic", "-lm")
	}
	return w.invoke(ctx, args, source, file)
}

// A unit is one source, preprocessed.
type unit struct {
	cdecl.Unit
	source, key        string
	assemblerReadsFile bool // so key does not stand for all that is compiled
}

func (w *workspace) preprocess(ctx context.Context, flags []string, source string) (unit, error) {
	// The time of day must not change the key.
	args := []string{"-w", "-U__DATE__", "-U__TIME__", "-U__TIMESTAMP__", "-E"}
	text, err := w.invoke(ctx, slices.Concat(w.flagsIn(languageOf(source), flags), cdecl.KeepExports, args, asInput(source)), nil, "unit.i")
	// Nor must the name of the workspace, which is in the paths of our headers.
	text = bytes.ReplaceAll(text, []byte(filepath.Base(w.dir)), nil)
	u := unit{cdecl.ScanPreprocessed(string(text)), source, cache.Digest(text), assemblerReadsFile(text)}
	if err == nil && cdecl.IsCXX(source) {
		err = u.CheckCXX()
	}
	return u, err
}

// compile returns the object of a source, with no fused arithmetic, and with exports that can be called.
func (w *workspace) compile(ctx context.Context, t simd.Target, flags []string, u unit) (object []byte, err error) {
	defer func() { err = w.adviseOnHighway(u, err) }()
	source := u.source
	inLanguage := w.flagsIn(languageOf(source), flags)
	fuses, err := w.fuses(ctx, t, inLanguage, source)
	if err != nil {
		return nil, err
	}
	args := slices.Concat(inLanguage, []string{"-c"}, asInput(source))
	if fuses {
		w.logFusion(source)
		args = append(args, noVectorizer...)
	}
	object, err = w.invoke(ctx, args, nil, "unit.o")
	if err != nil {
		return nil, err
	}
	return object, w.checkCalls(ctx, flags, u)
}

// ask gives u's exports what the compiler says of their typedefs and constants.
func (w *workspace) ask(ctx context.Context, flags []string, u *unit) (cdecl.Answers, error) {
	probe := cdecl.NewProbe(u.Exports)
	if probe == nil {
		return nil, nil
	}
	l := languageOf(u.source)
	args := []string{"-w", "-Wfatal-errors", "-g2", "-gdwarf-4", "-gno-strict-dwarf", "-fno-lto", "-fno-debug-types-section", "-include", u.source, "-c", "-x", string(l), "-"}
	object, err := w.invoke(ctx, slices.Concat(w.flagsIn(l, flags), args), probe.Source(), "probe.o")
	if err != nil {
		return nil, fmt.Errorf("%w\nA prototype's bounds may have only earlier parameters and constants, and its marks only constants", err)
	}
	answers, err := probe.Answers(u.Unit, object)
	u.Learn(answers)
	return answers, err
}
