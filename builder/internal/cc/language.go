package cc

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// This file has what differs between an op's two languages. One compiler takes both, and
// one list of flags serves both: each run of the compiler keeps those of its language.

// A language is as a compiler's -x names it.
type language string

const (
	languageC   language = "c"
	languageCXX language = "c++"
)

// IsCXX reports whether a source is C++, by its name.
func IsCXX(path string) bool {
	return slices.Contains([]string{".cc", ".cpp", ".cxx"}, filepath.Ext(path))
}

// IsSource reports whether a file is C or C++, by its name.
func IsSource(path string) bool { return filepath.Ext(path) == ".c" || IsCXX(path) }

func languageOf(source string) language {
	if IsCXX(source) {
		return languageCXX
	}
	return languageC
}

// asInput names a source with its language, which g++ and clang++ would otherwise take for C++.
func asInput(source string) []string { return []string{"-x", string(languageOf(source)), source} }

// The flags that a compiler complains of in the other language.
var onlyFor = map[language][]string{
	languageC:   strings.Fields("-Werror=implicit-function-declaration -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition"),
	languageCXX: strings.Fields("-frtti -fno-rtti -fno-threadsafe-statics -fpermissive"),
}

func (l language) takes(flag string) bool {
	if strings.HasPrefix(flag, "-std=") {
		return strings.Contains(flag, "++") == (l == languageCXX)
	}
	other := languageCXX
	if l == languageCXX {
		other = languageC
	}
	return !slices.Contains(onlyFor[other], flag)
}

// flagsIn returns the flags for a source in l.
func (tc *Toolchain) flagsIn(l language, flags []string) (kept []string) {
	if l == languageCXX {
		kept = append(kept, "-std=gnu++17")
	}
	if l == languageCXX && tc.Family() == "gcc" {
		// Or all the libraries of a process, whatever their target, would share the statics of inline functions.
		kept = append(kept, "-fno-gnu-unique")
	}
	for _, flag := range flags {
		if l.takes(flag) {
			kept = append(kept, flag)
		}
	}
	return kept
}

func (tc *Toolchain) flagsFor(source string, flags []string) []string {
	return tc.flagsIn(languageOf(source), flags)
}

// flagsForOwnC returns the flags for simdop's own C. They have no warnings, which may be those of C++.
func (tc *Toolchain) flagsForOwnC(flags []string) []string {
	return slices.DeleteFunc(tc.flagsIn(languageC, flags), warningFlag.MatchString)
}

var warningFlag = regexp.MustCompile(`^-W[^,]*$`) // and not -Wl,

// CheckLanguages returns an [ErrNoCompiler] if one of sources is C++, and tc is a gcc that was installed without it.
func (tc *Toolchain) CheckLanguages(ctx context.Context, sources []string) error {
	if !slices.ContainsFunc(sources, IsCXX) {
		return nil
	}
	err := tc.InWorkspace(func(w *Workspace) error {
		_, err := w.Invoke(ctx, slices.Concat(tc.Machine, []string{"-dM", "-E", "-x", string(languageCXX), "-"}), nil, "macros.txt")
		return err
	})
	if IsCompileError(err) {
		return fmt.Errorf("%w: %s does not compile C++; install its g++, or use clang: %w", ErrNoCompiler, shellquote.Join(tc.CC...), err)
	}
	return err
}

// CXXLibrary returns the flags that link the C++ library, if sources may need it.
// To clang, -lstdc++ means whichever library it uses.
func (tc *Toolchain) CXXLibrary(sources []string) []string {
	switch {
	case !slices.ContainsFunc(sources, IsCXX):
		return nil
	case tc.LibrarySuffix() == ".so":
		return []string{"-Wl,--as-needed", "-lstdc++"}
	}
	return []string{"-lstdc++"}
}
