package cc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/builder/internal/isa"
	"github.com/simdop/simdop/builder/internal/target"
	"github.com/simdop/simdop/simd"
)

// aloneFlags make code that package link can take apart, and that runs on a Go stack.
// They come after the user's, and so win.
var aloneFlags = map[string]string{
	// Debugging information gives a problem its place. It changes no instruction.
	"": "-fPIE -fno-common -fno-lto -g2 -gdwarf-4 -ffunction-sections -fdata-sections -fstack-usage " +
		"-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -U_FORTIFY_SOURCE " +
		"-fno-jump-tables -fno-stack-protector -fno-stack-clash-protection -fno-asynchronous-unwind-tables -fno-unwind-tables",
	// The prelude has fmin and fmax.
	"amd64": "-mno-red-zone -fcf-protection=none -fno-builtin-fmin -fno-builtin-fminf -fno-builtin-fmax -fno-builtin-fmaxf",
	// x18 is the system's, and x28 is Go's.
	"arm64": fmt.Sprint("-mcmodel=small -mbranch-protection=none -mno-outline-atomics -ffixed-x18 -ffixed-x28 -ffixed-x", isa.StackRegister),
	// The last keeps the loop in an op's own memset from becoming a call of memset.
	"gcc": "-fno-reorder-blocks-and-partition -fno-stack-check -fno-tree-loop-distribute-patterns",
	// A call through a pointer is too short for the linker to put a jump in its place. A call of a thunk is not.
	// gcc can also keep data out of the frame pointer without making frames, which spares most calls their veneer.
	"gcc amd64": "-mindirect-branch=thunk-extern -mindirect-branch-register -fomit-frame-pointer -ffixed-rbp",
	// Or the size of a large frame may wait in a register that a callee is free to change, where the linker loses it.
	"gcc arm64": "-fno-ipa-ra",
	// Without the first, a leaf's frame may be no multiple of 8 bytes, and Go's runtime would read half of two return addresses.
	"clang amd64": "-mstackrealign -mretpoline-external-thunk",
	// What clang outlines at -Oz uses its caller's frame pointer.
	"clang arm64": "-mno-outline",
	// Arguments that clang pushes are missing from the frame size that it reports. And a
	// table that it has rewritten has lost the name by which an error could point to it.
	"clang": "-mllvm -no-x86-call-frame-opt -fkeep-static-consts",
}

// notBuiltIn are functions that an op may define for itself. A compiler must not assume what
// they touch, or turn them into others, as it would sin and cos into sincos.
var notBuiltIn = strings.Fields("malloc calloc realloc aligned_alloc posix_memalign free printf fprintf sprintf snprintf sin sinf cos cosf")

// aloneCXXFlags follow aloneFlags for a source in C++.
func (w *Workspace) aloneCXXFlags(t simd.Target) []string {
	flags := []string{"-fno-exceptions", "-fno-rtti"}
	if w.Family() == "gcc" { // whose -fstack-usage has no symbol for a C++ function
		flags = append(flags, "-fcallgraph-info=su")
	}
	// Highway's NEON asks for these by a pragma, which is not enough for gcc 12 or clang 14.
	if t.Arch() == "arm64" {
		flags = append(flags, target.March(t.Arch(), t)+"+crypto")
	}
	return flags
}

// AloneOptions are what the author of an op that stands alone has given.
type AloneOptions struct{ Sources, Flags, IncludeDirs, Includes []string }

// An Alone compiles an op that stands alone, for one target.
type Alone struct {
	*Workspace
	target      simd.Target
	users, ours []string // flags
	includes    []string // the user's, which come after ours

	fallback   []string // the flags that put simdop's small headers in place of the library's
	hasLibrary map[language]bool
}

// Alone readies the workspace for that.
func (w *Workspace) Alone(ctx context.Context, t simd.Target, op AloneOptions) (*Alone, error) {
	builtin, err := w.builtinHeaders(ctx)
	if err = errors.Join(err, os.CopyFS(w.dir, include.Alone)); err != nil {
		return nil, err
	}
	a := &Alone{Workspace: w, target: t, ours: w.ownFlags(t), hasLibrary: map[language]bool{}}
	a.fallback = []string{"-DSIMDOP_NO_LIBRARY_", "-nostdinc", "-isystem", builtin, "-isystem", w.Path("alone/fallback")}
	if w.Family() == "gcc" { // whose <stdint.h> would look for the library's
		a.fallback = append(a.fallback, "-ffreestanding", "-fbuiltin")
	}
	for _, source := range op.Sources {
		if _, isKnown := a.hasLibrary[languageOf(source)]; !isKnown {
			a.hasLibrary[languageOf(source)] = w.hasLibrary(ctx, languageOf(source))
		}
	}
	if a.users, err = w.usersFlags(ctx, op); err != nil {
		return nil, err
	}
	for _, file := range op.Includes {
		a.includes = append(a.includes, "-include", file)
	}
	return a, w.CheckExtensions(ctx, t, slices.Concat(TargetFlags(t), a.users, a.ours))
}

func (w *Workspace) ownFlags(t simd.Target) (flags []string) {
	for _, key := range []string{"", w.Arch(), w.Family(), w.Family() + " " + w.Arch()} {
		flags = append(flags, strings.Fields(aloneFlags[key])...)
	}
	for _, name := range notBuiltIn {
		flags = append(flags, "-fno-builtin-"+name)
	}
	flags = append(flags, w.UnsignedChar()...)
	flags = append(flags, target.March(w.Arch(), t), w.OurHeaders())
	flags = append(flags, "-isystem", w.Path("alone/first"), "-include", w.Path("alone/first/simdop_prelude.h"))
	if highway := t.Spec().Highway; highway != "" {
		flags = append(flags, "-DSIMDOP_HIGHWAY_TARGET_="+highway)
	}
	return flags
}

func (w *Workspace) usersFlags(ctx context.Context, op AloneOptions) (flags []string, err error) {
	flags = slices.Clone(op.Flags)
	for _, dir := range op.IncludeDirs {
		if dir, err = w.withoutSystemHeaders(dir); err != nil {
			return nil, err
		}
		flags = append(flags, "-I"+dir, withoutPath(dir))
	}
	highway, err := w.InstalledHighway(ctx, op.Sources)
	if highway != "" {
		flags = append(flags, "-isystem", highway, withoutPath(highway))
	}
	return append(flags, "-Werror=implicit-function-declaration"), err
}

// withoutPath returns the flag that keeps a directory out of __FILE__, and so out of the package.
func withoutPath(dir string) string {
	return "-fmacro-prefix-map=" + strings.TrimSuffix(dir, "/") + "/="
}

// hasLibrary reports whether the compiler has the headers of a language's library. A cross compiler may find those of another architecture.
func (w *Workspace) hasLibrary(ctx context.Context, l language) bool {
	const probe = `#include <stdint.h>
#include <stdlib.h>
#ifdef __cplusplus
#include <cstring>
#endif
char simdop_probe[sizeof(uintptr_t) == 8 ? 1 : -1];
`
	_, err := w.Invoke(ctx, []string{"-w", "-S", "-x", string(l), "-"}, []byte(probe), "library.s")
	return err == nil
}

// Flags returns those of one of the op's sources.
func (a *Alone) Flags(source string) []string {
	flags := slices.Concat(TargetFlags(a.target), a.users, a.ours, a.includes, []string{withoutPath(filepath.Dir(source))})
	if !a.hasLibrary[languageOf(source)] {
		flags = append(flags, a.fallback...)
	}
	if IsCXX(source) {
		flags = append(flags, a.aloneCXXFlags(a.target)...)
	}
	return flags
}

// ExplainHeaders adds to an error of the preprocessor's that the compiler lacks a library, if it does.
func (a *Alone) ExplainHeaders(source string, err error) error {
	if !IsCompileError(err) || a.hasLibrary[languageOf(source)] {
		return err
	}
	return fmt.Errorf("%w\nThe compiler has no %s library for linux/%s, so the op has only a few small headers of simdop's; install one, as with Debian's g++-%s",
		err, strings.ToUpper(string(languageOf(source))), a.Arch(), strings.ReplaceAll(target.Archs[a.Arch()].Triple, "_", "-"))
}
