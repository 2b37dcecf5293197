package cc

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

	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// A Toolchain is a compiler, and what it has said of itself.
type Toolchain struct {
	Log
	CC      []string
	Machine []string // the options that choose what it compiles for
	macros           // those that it predefines
}

type macros map[string]string

func (m macros) defines(macro string) bool { return m[macro] != "" }

var choosesMachine = regexp.MustCompile(`^(--?target|-arch|-m32|-m64|--sysroot|-isysroot|-B)`)

// Find returns the compiler that s or the environment names, as the options among an op's set it up.
func (s Setup) Find(ctx context.Context, options []Option) (*Toolchain, error) {
	cc, err := s.command()
	if err != nil {
		return nil, err
	}
	return s.identify(ctx, cc, ArgsOf(options, func(o Option) bool { return choosesMachine.MatchString(o.Args[0]) }))
}

// NamesCompiler reports whether the user has asked for a certain one.
func (s Setup) NamesCompiler() bool { return len(s.CC) > 0 || !isBlank(os.Getenv("CC")) }

func (l Log) identify(ctx context.Context, cc, machine []string) (*Toolchain, error) {
	tc := &Toolchain{Log: l, CC: cc, Machine: machine}
	return tc, tc.InWorkspace(func(w *Workspace) (err error) {
		tc.macros, err = w.predefined(ctx, machine)
		return err
	})
}

// PreferGCC returns the gcc on the path if tc is clang and there is one, and otherwise tc.
func (tc *Toolchain) PreferGCC(ctx context.Context) (*Toolchain, error) {
	if _, missing := exec.LookPath("gcc"); missing != nil || tc.Family() == "gcc" {
		return tc, nil
	}
	return tc.identify(ctx, []string{"gcc"}, nil)
}

// ForArch returns a compiler of sources for Linux on arch: tc if that can, and otherwise a cross compiler.
func (tc *Toolchain) ForArch(ctx context.Context, arch string, sources []string) (*Toolchain, error) {
	if tc.Arch() == arch && tc.defines("__ELF__") {
		return tc, tc.CheckLanguages(ctx, sources)
	}
	variable := "CC_FOR_linux_" + arch
	triple := target.Archs[arch].Triple
	named, err := splitEnv(variable)
	if err != nil {
		return nil, err
	}
	candidates := [][]string{{triple + "-gcc"}, {"clang"}}
	named = withoutBlanks(named)
	if tc.defines("__clang__") {
		candidates, named = [][]string{tc.CC}, nil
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
		if err == nil && (cross.Arch() != arch || !cross.defines("__ELF__")) {
			err = fmt.Errorf("%s does not compile for linux/%s", shellquote.Join(cc...), arch)
		}
		if err == nil {
			err = cross.CheckLanguages(ctx, sources)
		}
		if errors.Is(err, ErrNoCompiler) && len(named) == 0 {
			tc.Logf("%s does not compile C++", cc[0])
			continue
		}
		return cross, err
	}
	program := "gcc"
	if slices.ContainsFunc(sources, IsCXX) {
		program = "g++"
	}
	return nil, fmt.Errorf("%w for %s: install clang or %s-%s (Debian's %[4]s-%s), or set %s",
		ErrNoCompiler, arch, triple, program, strings.ReplaceAll(triple, "_", "-"), variable)
}

func (s Setup) command() ([]string, error) {
	cc := withoutBlanks(s.CC)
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

// Identity changes when the compiler does: its version is among its macros, and a
// patch or an edited wrapper shows in the file.
func (tc *Toolchain) Identity() []any {
	parts := []any{tc.CC, tc.macros}
	for _, word := range tc.CC {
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

// Arch returns the GOARCH that tc compiles for, or "" for one that has only Scalar.
func (tc *Toolchain) Arch() string {
	for name, arch := range target.Archs {
		if tc.defines(arch.Macro) {
			return name
		}
	}
	return ""
}

// HasArchOf reports whether t runs on the architecture that tc compiles for.
func (tc *Toolchain) HasArchOf(t simd.Target) bool { return t.Arch() == "" || t.Arch() == tc.Arch() }

const probeSource = `#include <simdop/vec.h>
SIMDOP_EXPORT void probe(float *x) { vf32_store(x, vf32_fma(vf32_load(x), vf32_neg(vf32_load(x)), vf32_set(1))); }
`

// Probe asks the compiler to build t's own instructions, and returns an
// [ErrTarget] if it cannot.
func (tc *Toolchain) Probe(ctx context.Context, t simd.Target) error {
	if !tc.HasArchOf(t) {
		return fmt.Errorf("%w %v: %s does not compile for %s", ErrTarget, t, shellquote.Join(tc.CC...), t.Arch())
	}
	err := tc.InWorkspace(func(w *Workspace) error {
		_, err := w.Link(ctx, "probe", slices.Concat(tc.Machine, TargetFlags(t), []string{w.OurHeaders()}), nil, []byte(probeSource))
		return err
	})
	if IsCompileError(err) {
		return fmt.Errorf("%w %v: %w", ErrTarget, t, err)
	}
	return err
}

// Family returns "clang" or "gcc".
func (tc *Toolchain) Family() string {
	if tc.defines("__clang__") {
		return "clang"
	}
	return "gcc"
}

// Version names the compiler, with nothing of where it is installed or was built.
func (tc *Toolchain) Version() string {
	parts := []string{"__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"}
	if tc.Family() == "clang" {
		parts = []string{"__clang_major__", "__clang_minor__", "__clang_patchlevel__"}
	}
	return fmt.Sprintf("%s %s.%s.%s", tc.Family(), tc.macros[parts[0]], tc.macros[parts[1]], tc.macros[parts[2]])
}

// String returns the command, and the version in the compiler's own words.
func (tc *Toolchain) String() string {
	return fmt.Sprintf("%s (%s)", shellquote.Join(tc.CC...), strings.Trim(tc.macros["__VERSION__"], `"`))
}

// builtinHeaders returns the directory of the compiler's own headers, such as immintrin.h.
func (tc *Toolchain) builtinHeaders(ctx context.Context) (string, error) {
	command := append(slices.Clone(tc.CC), "-print-file-name=include")
	tc.logCommand(command)
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
	if err != nil {
		return "", &Error{command, string(out), err}
	}
	return strings.TrimSpace(string(out)), nil
}
