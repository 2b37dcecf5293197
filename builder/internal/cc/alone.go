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
	"": "-ffreestanding -fPIE -fno-common -fno-lto -g2 -gdwarf-4 -ffunction-sections -fdata-sections -fstack-usage " +
		"-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer " +
		"-fno-jump-tables -fno-stack-protector -fno-stack-clash-protection -fno-asynchronous-unwind-tables -fno-unwind-tables",
	"amd64": "-mno-red-zone -fcf-protection=none",
	// Go aligns no code to a page, which the tiny model does not need. x18 is the system's, and x28 is Go's.
	"arm64": fmt.Sprint("-mcmodel=tiny -mbranch-protection=none -mno-outline-atomics -ffixed-x18 -ffixed-x28 -ffixed-x", isa.StackRegister),
	"gcc":   "-fno-reorder-blocks-and-partition -fno-stack-check",
	// Or a leaf's frame may be no multiple of 8 bytes, and Go's runtime would read half of two return addresses.
	"clang amd64": "-mstackrealign",
	// What clang outlines at -Oz uses its caller's frame pointer.
	"clang arm64": "-mno-outline",
	// Arguments that clang pushes are missing from the frame size that it reports. And a
	// table that it has rewritten has lost the name by which an error could point to it.
	"clang": "-mllvm -no-x86-call-frame-opt -fkeep-static-consts",
}

// aloneCXXFlags follow aloneFlags for a source in C++.
func (w *Workspace) aloneCXXFlags(t simd.Target) []string {
	flags := []string{"-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"}
	if w.Family() == "gcc" { // whose -fstack-usage has no symbol for a C++ function
		flags = append(flags, "-fcallgraph-info=su")
	}
	// Highway's NEON asks for these by a pragma, which is not enough for gcc 12 or clang 14.
	if t.Arch() == "arm64" {
		flags = append(flags, target.March(t.Arch(), t)+"+crypto")
	}
	return flags
}

// An Alone compiles an op that stands alone, for one target.
type Alone struct {
	*Workspace
	target      simd.Target
	users, ours []string // flags
}

// Alone readies the workspace for that. flags and includeDirs are what the op's author has given.
func (w *Workspace) Alone(ctx context.Context, t simd.Target, sources, flags, includeDirs []string) (*Alone, error) {
	builtin, err := w.builtinHeaders(ctx)
	if err = errors.Join(err, os.CopyFS(w.dir, include.Freestanding)); err != nil {
		return nil, err
	}
	a := &Alone{Workspace: w, target: t, users: slices.Clone(flags)}
	for _, key := range []string{"", w.Arch(), w.Family(), w.Family() + " " + w.Arch()} {
		a.ours = append(a.ours, strings.Fields(aloneFlags[key])...)
	}
	a.ours = append(a.ours, w.UnsignedChar()...)
	a.ours = append(a.ours, target.March(w.Arch(), t), w.OurHeaders())
	a.ours = append(a.ours, "-nostdinc", "-isystem", builtin, "-isystem", w.Path("freestanding"), "-include", w.Path("freestanding/prelude.h"))
	if highway := t.Spec().Highway; highway != "" {
		a.ours = append(a.ours, "-DSIMDOP_HIGHWAY_TARGET_="+highway)
	}

	for _, dir := range includeDirs {
		if dir, err = w.withoutSystemHeaders(dir); err != nil {
			return nil, err
		}
		a.users = append(a.users, "-I"+dir)
	}
	highway, err := w.InstalledHighway(ctx, sources)
	if err != nil {
		return nil, err
	}
	a.users = slices.Concat(a.users, []string{"-Werror=implicit-function-declaration"}, highway)
	return a, w.CheckExtensions(ctx, t, slices.Concat(TargetFlags(t), a.users, a.ours))
}

// Flags returns those of one of the op's sources.
func (a *Alone) Flags(source string) []string {
	flags := slices.Concat(TargetFlags(a.target), a.users, a.ours, []string{"-fmacro-prefix-map=" + filepath.Dir(source) + "/="})
	if IsCXX(source) {
		flags = append(flags, a.aloneCXXFlags(a.target)...)
	}
	return flags
}

// ExplainHeaders adds to an error of the preprocessor's which headers a source has.
func (a *Alone) ExplainHeaders(source string, err error) error {
	if !IsCompileError(err) {
		return err
	}
	headers := "the compiler's own headers, simdop's, its own, and a small math.h and string.h"
	if IsCXX(source) {
		headers += ". It has no C++ library, and takes Highway from <simdop/highway.h>"
	}
	return fmt.Errorf("%w\nAn op for --asm has %s", err, headers)
}

// CompileRuntime returns the object of simdop's own C library.
func (a *Alone) CompileRuntime(ctx context.Context) ([]byte, error) {
	args := slices.Concat(TargetFlags(a.target), a.ours, []string{"-O2", "-c"}, asInput(a.Path("freestanding/runtime.c")))
	if a.Family() == "gcc" { // which must not turn the loop in memset into a call of memset
		args = append(args, "-fno-tree-loop-distribute-patterns")
	}
	return a.Invoke(ctx, args, nil, objectFile)
}

// TakeStackUsage returns what the compiler has reported of the frames in the object that it has just made.
func (a *Alone) TakeStackUsage() (usage []byte) {
	for _, suffix := range []string{".su", ".ci"} {
		path := a.Path(strings.TrimSuffix(objectFile, ".o") + suffix)
		report, _ := os.ReadFile(path) // there is none for a source with no functions
		usage = append(usage, report...)
		_ = os.Remove(path)
	}
	return usage
}
