package builder

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/cdecl"
)

// This file has what differs between an op's two languages. One compiler takes both, and
// one list of flags serves both: each run of the compiler keeps those of its language.

// A language is as a compiler's -x names it.
type language string

const (
	languageC   language = "c"
	languageCXX language = "c++"
)

func languageOf(source string) language {
	if cdecl.IsCXX(source) {
		return languageCXX
	}
	return languageC
}

// asInput names a source with its language, which g++ and clang++ would otherwise take for C++.
func asInput(source string) []string { return []string{"-x", string(languageOf(source)), source} }

// The flags that a compiler complains of in the other language.
var onlyFor = map[language][]string{
	languageC:   strings.Fields("-Werror=implicit-function-declaration -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition"),
	languageCXX: strings.Fields("-fno-rtti -fno-threadsafe-statics -fpermissive"),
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
func (tc *toolchain) flagsIn(l language, flags []string) (kept []string) {
	if l == languageCXX {
		kept = append(kept, "-std=gnu++17")
	}
	if l == languageCXX && tc.family() == "gcc" {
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

// flagsForOwnC returns the flags for simdop's own C. They have no warnings, which may be those of C++.
func (tc *toolchain) flagsForOwnC(flags []string) []string {
	return slices.DeleteFunc(tc.flagsIn(languageC, flags), warningFlag.MatchString)
}

var warningFlag = regexp.MustCompile(`^-W[^,]*$`) // and not -Wl,

// checkLanguages returns an [ErrNoCompiler] if one of sources is C++, and tc is a gcc that was installed without it.
func (tc *toolchain) checkLanguages(ctx context.Context, sources []string) error {
	if !slices.ContainsFunc(sources, cdecl.IsCXX) {
		return nil
	}
	err := tc.inWorkspace(func(w *workspace) error {
		_, err := w.invoke(ctx, slices.Concat(tc.machine, []string{"-dM", "-E", "-x", string(languageCXX), "-"}), nil, "macros.txt")
		return err
	})
	if isCompileError(err) {
		return fmt.Errorf("%w: %s does not compile C++; install its g++, or use clang: %w", ErrNoCompiler, shellquote.Join(tc.cc...), err)
	}
	return err
}

// cxxLibrary returns the flags that link the C++ library, if sources may need it.
// To clang, -lstdc++ means whichever library it uses.
func (tc *toolchain) cxxLibrary(sources []string) []string {
	switch {
	case !slices.ContainsFunc(sources, cdecl.IsCXX):
		return nil
	case tc.librarySuffix() == ".so":
		return []string{"-Wl,--as-needed", "-lstdc++"}
	}
	return []string{"-lstdc++"}
}
