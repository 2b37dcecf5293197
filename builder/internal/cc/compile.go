package cc

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"github.com/simdop/simdop/simd"
)

const objectFile = "unit.o"

// Preprocess returns a source's text, which has nothing of the time of day or of the workspace's name.
func (w *Workspace) Preprocess(ctx context.Context, flags []string, source string) ([]byte, error) {
	args := []string{"-w", "-U__DATE__", "-U__TIME__", "-U__TIMESTAMP__", "-E"}
	text, err := w.Invoke(ctx, slices.Concat(w.flagsFor(source, flags), args, asInput(source)), nil, "unit.i")
	return bytes.ReplaceAll(text, []byte(filepath.Base(w.dir)), nil), err
}

// Compile returns the object of a source, with no fused arithmetic. files are those that it includes.
func (w *Workspace) Compile(ctx context.Context, t simd.Target, flags []string, source string, files []string) (object []byte, err error) {
	defer func() { err = w.adviseOnHighway(source, files, err) }()
	flags = w.flagsFor(source, flags)
	fuses, err := w.Fuses(ctx, t, flags, source)
	if err != nil {
		return nil, err
	}
	args := slices.Concat(flags, []string{"-c"}, asInput(source))
	if fuses {
		w.LogFusion(source)
		args = append(args, NoVectorizer...)
	}
	return w.Invoke(ctx, args, nil, objectFile)
}

// Assembly returns what the compiler writes for a source under -S.
func (w *Workspace) Assembly(ctx context.Context, flags []string, source string) ([]byte, error) {
	return w.Invoke(ctx, slices.Concat(w.flagsFor(source, flags), []string{"-w", "-g0", "-S"}, asInput(source)), nil, "text.s")
}

// CompileAfter returns the object, with DWARF 4, of some text that follows a source.
func (w *Workspace) CompileAfter(ctx context.Context, flags []string, source string, text []byte) ([]byte, error) {
	args := []string{"-w", "-Wfatal-errors", "-g2", "-gdwarf-4", "-gno-strict-dwarf", "-fno-lto", "-fno-debug-types-section", "-c"}
	return w.Invoke(ctx, slices.Concat(w.flagsFor(source, flags), args, after(source)), text, "probe.o")
}

// CheckAfter reports the errors in some text that follows a source.
func (w *Workspace) CheckAfter(ctx context.Context, flags []string, source string, text []byte) error {
	const output = "types.d" // the list of includes, since a run that writes nothing counts as failed
	args := []string{"-w", "-fsyntax-only", "-MD", "-MF", w.Path(output)}
	_, err := w.Invoke(ctx, slices.Concat(w.flagsFor(source, flags), args, after(source)), text, output)
	return err
}

// after returns the arguments that read a source, and then the standard input.
func after(source string) []string {
	return []string{"-include", source, "-x", string(languageOf(source)), "-"}
}
