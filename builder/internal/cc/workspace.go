package cc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/include"
)

// A Workspace is a compiler, and a directory for its output that holds our headers.
type Workspace struct {
	*Toolchain
	dir string
}

// InWorkspace calls work with a new workspace, and then removes it.
func (tc *Toolchain) InWorkspace(work func(*Workspace) error) error {
	dir, err := os.MkdirTemp("", "simdop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.CopyFS(dir, include.FS), os.WriteFile(filepath.Join(dir, unsignedCharHeader), []byte(include.UnsignedChar), 0o666)); err != nil {
		return err
	}
	return work(&Workspace{tc, dir})
}

// OurHeaders returns the flag that finds <simdop/*.h>.
func (w *Workspace) OurHeaders() string { return "-I" + w.dir }

// Path returns that of a file in the workspace.
func (w *Workspace) Path(name string) string { return filepath.Join(w.dir, name) }

const unsignedCharHeader = "unsigned_char.h"

// UnsignedChar returns the flags that make plain char what Go's byte is.
func (w *Workspace) UnsignedChar() []string {
	return []string{"-funsigned-char", "-include", w.Path(unsignedCharHeader)}
}

// Invoke runs the compiler, and returns its output, which is also the named file of the workspace.
func (w *Workspace) Invoke(ctx context.Context, args []string, stdin []byte, name string) ([]byte, error) {
	if w.defines("__clang__") { // every stage gets all flags, and with -Werror the unused ones would fail it
		args = append([]string{"-Qunused-arguments"}, args...)
	}
	return w.run(ctx, slices.Concat(w.CC, args), stdin, w.Path(name))
}

// predefined returns the macros that the compiler defines under flags.
func (w *Workspace) predefined(ctx context.Context, flags []string) (macros, error) {
	text, err := w.Invoke(ctx, slices.Concat(w.flagsForOwnC(flags), []string{"-w", "-dM", "-E", "-x", "c", "-"}), nil, "macros.txt")
	m := macros{}
	for line := range strings.Lines(string(text)) {
		if definition, ok := strings.CutPrefix(strings.TrimSpace(line), "#define "); ok {
			name, value, _ := strings.Cut(definition, " ")
			m[name] = value
		}
	}
	return m, err
}
