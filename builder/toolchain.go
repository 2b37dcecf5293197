package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/simd"
)

// A toolchain is a compiler, and what it has said of itself.
type toolchain struct {
	*Builder
	cc      []string
	machine []string          // the options that choose what it compiles for
	macros  map[string]string // those that it predefines
}

var choosesMachine = regexp.MustCompile(`^(--?target|-arch|-m32|-m64|--sysroot|-isysroot|-B)`)

func (b *Builder) toolchain(ctx context.Context, options []option) (*toolchain, error) {
	cc, err := b.findCompiler()
	if err != nil {
		return nil, err
	}
	tc := &toolchain{Builder: b, cc: cc, macros: map[string]string{}}
	tc.machine = argsOf(options, func(o option) bool { return choosesMachine.MatchString(o.args[0]) })
	return tc, b.run(ctx, slices.Concat(cc, tc.machine, []string{"-dM", "-E", "-x", "c", "-"}), func(stdout []byte) error {
		for line := range strings.Lines(string(stdout)) {
			if definition, ok := strings.CutPrefix(strings.TrimSpace(line), "#define "); ok {
				name, value, _ := strings.Cut(definition, " ")
				tc.macros[name] = value
			}
		}
		if len(tc.macros) == 0 {
			return errors.New("it exited 0, and printed no macros as gcc and clang do")
		}
		return nil
	})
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
	for _, name := range []string{"CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "SDKROOT"} {
		parts = append(parts, os.Getenv(name))
	}
	return parts
}

func (tc *toolchain) defines(macro string) bool { return tc.macros[macro] != "" }

func (tc *toolchain) hasArchOf(t simd.Target) bool {
	return t.Arch() == "" || tc.defines(gen.ArchMacros[t.Arch()])
}

// sharedLibrary returns the suffix and the link flags of one on the compiler's
// platform. Everywhere an undefined symbol is an error, and a library's calls to
// its own functions stay inside it.
func (tc *toolchain) sharedLibrary() (suffix string, flags []string) {
	switch {
	case tc.defines("__APPLE__"):
		return ".dylib", []string{"-dynamiclib"}
	case tc.defines("_WIN32"):
		return ".dll", []string{"-shared"}
	default:
		return ".so", []string{"-shared", "-fPIC", "-Wl,-z,defs,-Bsymbolic", "-lm"}
	}
}

// link compiles sources into the shared library at path.
func (tc *toolchain) link(ctx context.Context, path string, flags, sources, linkFlags []string) error {
	_, shared := tc.sharedLibrary()
	return tc.run(ctx, slices.Concat(tc.cc, flags, sources, linkFlags, shared, []string{"-o", path}), func([]byte) error {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return errors.New("it exited 0, and wrote no library")
		}
		return nil
	})
}

const probeSource = `#include <simdop/vec.h>
SIMDOP_EXPORT void probe(float *x) { vf32_store(x, vf32_fma(vf32_load(x), vf32_neg(vf32_load(x)), vf32_set(1))); }
`

// probe asks the compiler to build t's own instructions, and returns an
// [ErrTarget] if it cannot.
func (tc *toolchain) probe(ctx context.Context, t simd.Target) error {
	if !tc.hasArchOf(t) {
		return fmt.Errorf("%w %v: %s does not compile for %s", ErrTarget, t, shellquote.Join(tc.cc...), t.Arch())
	}
	dir, err := os.MkdirTemp("", "simdop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source := filepath.Join(dir, "probe.c")
	flags, err := flagsFor(t, nil, nil)
	if err = errors.Join(err, os.CopyFS(dir, include.FS), os.WriteFile(source, []byte(probeSource), 0o666)); err != nil {
		return err
	}
	err = tc.link(ctx, filepath.Join(dir, "probe.out"), slices.Concat(tc.machine, flags, []string{"-I" + dir}), []string{source}, nil)
	if _, ok := errors.AsType[*CompileError](err); ok {
		return fmt.Errorf("%w %v: %w", ErrTarget, t, err)
	}
	return err
}
