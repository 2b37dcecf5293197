package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/simd"
)

// A toolchain is a compiler, and what it has said of itself.
type toolchain struct {
	*Builder
	cc      []string
	machine []string // the options that choose what it compiles for
	macros           // those that it predefines
}

type macros map[string]string

func (m macros) defines(macro string) bool { return m[macro] != "" }

var choosesMachine = regexp.MustCompile(`^(--?target|-arch|-m32|-m64|--sysroot|-isysroot|-B)`)

// toolchain returns the compiler that b or the environment names.
func (b *Builder) toolchain(ctx context.Context, options []option) (*toolchain, error) {
	cc, err := b.findCompiler()
	if err != nil {
		return nil, err
	}
	return b.identify(ctx, cc, argsOf(options, func(o option) bool { return choosesMachine.MatchString(o.args[0]) }))
}

func (b *Builder) identify(ctx context.Context, cc, machine []string) (*toolchain, error) {
	tc := &toolchain{Builder: b, cc: cc, machine: machine}
	return tc, tc.inWorkspace(func(w *workspace) (err error) {
		tc.macros, err = w.predefined(ctx, machine)
		return err
	})
}

// toolchainFor returns a compiler of sources for Linux on arch: tc if that can, and otherwise a cross compiler.
func (tc *toolchain) toolchainFor(ctx context.Context, arch string, sources []string) (*toolchain, error) {
	if tc.arch() == arch && tc.defines("__ELF__") {
		return tc, tc.checkLanguages(ctx, sources)
	}
	variable, triple := "CC_FOR_linux_"+arch, gen.Triples[arch]
	named, err := splitEnv(variable)
	if err != nil {
		return nil, err
	}
	candidates := [][]string{{triple + "-gcc"}, {"clang"}}
	named = withoutBlanks(named)
	if tc.defines("__clang__") {
		candidates, named = [][]string{tc.cc}, nil
	} else if len(named) > 0 {
		candidates = [][]string{named}
	}
	for _, cc := range candidates {
		if _, err := exec.LookPath(cc[0]); err != nil && len(named) == 0 {
			continue
		}
		cross, err := tc.identify(ctx, cc, nil)
		if err == nil && cross.defines("__clang__") {
			cross, err = tc.identify(ctx, append(slices.Clone(cc), "--target="+triple), nil)
		}
		if err == nil && (cross.arch() != arch || !cross.defines("__ELF__")) {
			err = fmt.Errorf("%s does not compile for linux/%s", shellquote.Join(cc...), arch)
		}
		if err == nil {
			err = cross.checkLanguages(ctx, sources)
		}
		if errors.Is(err, ErrNoCompiler) && len(named) == 0 {
			tc.logf("%s does not compile C++", cc[0])
			continue
		}
		return cross, err
	}
	program := "gcc"
	if slices.ContainsFunc(sources, cdecl.IsCXX) {
		program = "g++"
	}
	return nil, fmt.Errorf("%w for %s: install clang or %s-%s (Debian's %[4]s-%s), or set %s",
		ErrNoCompiler, arch, triple, program, strings.ReplaceAll(triple, "_", "-"), variable)
}

func (b *Builder) findCompiler() ([]string, error) {
	cc := withoutBlanks(b.CC)
	if len(cc) == 0 {
		words, err := splitEnv("CC")
		if err != nil {
			return nil, err
		}
		cc = withoutBlanks(words)
	}
	if len(cc) > 0 {
		if _, err := exec.LookPath(cc[0]); err != nil {
			return nil, fmt.Errorf("%w: cannot run %s: %w", ErrNoCompiler, shellquote.Join(cc...), err)
		}
		return cc, nil
	}
	for _, name := range []string{"cc", "gcc", "clang"} {
		if _, err := exec.LookPath(name); err == nil {
			return []string{name}, nil
		}
	}
	return nil, fmt.Errorf("%w: cc, gcc and clang are not on PATH; install one, or set CC", ErrNoCompiler)
}

// identity changes when the compiler does: its version is among its macros, and a
// patch or an edited wrapper shows in the file.
func (tc *toolchain) identity() []any {
	parts := []any{tc.cc, tc.macros}
	for _, word := range tc.cc {
		if path, err := exec.LookPath(word); err == nil {
			if info, err := os.Stat(path); err == nil {
				parts = append(parts, path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	for _, name := range []string{"LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "SDKROOT"} {
		parts = append(parts, os.Getenv(name))
	}
	return parts
}

// arch returns the GOARCH that tc compiles for, or "" for one that has only Scalar.
func (tc *toolchain) arch() string {
	for arch, macro := range gen.ArchMacros {
		if tc.defines(macro) {
			return arch
		}
	}
	return ""
}

func (tc *toolchain) hasArchOf(t simd.Target) bool { return t.Arch() == "" || t.Arch() == tc.arch() }

const probeSource = `#include <simdop/vec.h>
SIMDOP_EXPORT void probe(float *x) { vf32_store(x, vf32_fma(vf32_load(x), vf32_neg(vf32_load(x)), vf32_set(1))); }
`

// probe asks the compiler to build t's own instructions, and returns an
// [ErrTarget] if it cannot.
func (tc *toolchain) probe(ctx context.Context, t simd.Target) error {
	if !tc.hasArchOf(t) {
		return fmt.Errorf("%w %v: %s does not compile for %s", ErrTarget, t, shellquote.Join(tc.cc...), t.Arch())
	}
	flags, err := flagsFor(t, nil, nil)
	if err != nil {
		return err
	}
	err = tc.inWorkspace(func(w *workspace) error {
		_, err := w.link(ctx, "probe", slices.Concat(tc.machine, flags, []string{"-I" + w.dir}), nil, []byte(probeSource))
		return err
	})
	if isCompileError(err) {
		return fmt.Errorf("%w %v: %w", ErrTarget, t, err)
	}
	return err
}

func (tc *toolchain) family() string {
	if tc.defines("__clang__") {
		return "clang"
	}
	return "gcc"
}

// version names the compiler, with nothing of where it is installed or was built.
func (tc *toolchain) version() string {
	parts := map[string][3]string{"clang": {"__clang_major__", "__clang_minor__", "__clang_patchlevel__"}, "gcc": {"__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"}}[tc.family()]
	return fmt.Sprintf("%s %s.%s.%s", tc.family(), tc.macros[parts[0]], tc.macros[parts[1]], tc.macros[parts[2]])
}

// builtinHeaders returns the directory of the compiler's own headers, such as immintrin.h.
func (tc *toolchain) builtinHeaders(ctx context.Context) (string, error) {
	command := append(slices.Clone(tc.cc), "-print-file-name=include")
	tc.logCommand(command)
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
	if err != nil {
		return "", &CompileError{command, string(out), err}
	}
	return strings.TrimSpace(string(out)), nil
}
