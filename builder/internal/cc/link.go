package cc

import (
	"context"
	"slices"
	"strings"
)

// LibrarySuffix ends the name of a shared library on the compiler's platform.
func (tc *Toolchain) LibrarySuffix() string {
	switch {
	case tc.defines("__APPLE__"):
		return ".dylib"
	case tc.defines("_WIN32"):
		return ".dll"
	}
	return ".so"
}

// Link returns the shared library of the named op, from the linker's inputs and
// flags in inputs, and from a C source, which may be nil.
//
// Everywhere an undefined symbol is an error, a library's calls to its own
// functions stay inside it, and the same inputs give the same bytes.
func (w *Workspace) Link(ctx context.Context, name string, flags, inputs []string, source []byte) ([]byte, error) {
	file := "lib" + name + w.LibrarySuffix()
	args := slices.Concat(w.flagsForOwnC(flags), []string{"-x", "none"}, inputs)
	if source != nil {
		args = append(args, "-x", "c", "-")
	}
	given := func(prefix string) bool {
		return slices.ContainsFunc(slices.Concat(w.CC, args), func(arg string) bool { return strings.HasPrefix(arg, prefix) })
	}
	// These would link in code that makes the loading thread flush subnormals.
	if given("-Ofast") || given("-ffast-math") || given("-funsafe-math-optimizations") {
		args = append(args, "-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations")
	}
	switch w.LibrarySuffix() {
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
	return w.Invoke(ctx, args, source, file)
}
