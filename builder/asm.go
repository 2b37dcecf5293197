package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/gen"
	"github.com/simdop/simdop/builder/internal/include"
	"github.com/simdop/simdop/builder/internal/link"
	"github.com/simdop/simdop/simd"
)

// GenerateAsm is [Builder.Generate] for programs without cgo. The package holds the
// compiled variants as Go assembly, for amd64 and arm64 on any operating system, and its
// users need no C compiler. Its twins run on other architectures, and under -tags purego.
//
// It has assembly for each architecture of one of targets, and for both if only
// [simd.Scalar] is given. Where CC does not compile for one, GenerateAsm takes
// $CC_FOR_linux_<GOARCH>, or else a cross gcc, or else clang.
//
// The op must stand alone: with no library but a few functions of math.h and string.h,
// no global that can be written, and a stack whose size is known or given by SIMDOP_STACK.
// In C++ it has no exceptions and no RTTI, and may use Google's Highway through
// <simdop/highway.h>. What breaks that is refused by name, and nothing is written.
// The same op and compilers give the same files.
//
// A variant may hold instructions beyond its target's, and is then picked only on a CPU
// that has their extensions too. [simd.Scalar] may hold none.
func (b *Builder) GenerateAsm(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	return prefix(b.generateAsm(ctx, op, dir, pkg, targets))
}

func (b *Builder) generateAsm(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	_, spec, err := b.specify(ctx, op, dir, pkg, targets, carryToAsm)
	if err != nil {
		return err
	}
	tc, err := b.toolchain(ctx, nil)
	if err != nil {
		return err
	}
	var archs []gen.Arch
	var compilers []*toolchain
	for _, arch := range architectures(spec.Targets) {
		compiler, err := tc.toolchainFor(ctx, arch, spec.Sources)
		if err != nil {
			return err
		}
		b.logf("compiling for %s with %s", arch, strings.Join(compiler.cc, " "))
		a := gen.Arch{Arch: arch, Compiler: compiler.version()}
		for _, t := range spec.Targets {
			if compiler.hasArchOf(t) {
				a.Variants = append(a.Variants, gen.Variant{Target: t})
			}
		}
		archs, compilers = append(archs, a), append(compilers, compiler)
	}
	if err := compileVariants(ctx, &spec, archs, compilers); err != nil {
		return err
	}
	p, err := gen.NewAsm(spec, archs)
	if err != nil {
		return err
	}
	return p.Write()
}

func architectures(targets []simd.Target) (archs []string) {
	for _, t := range targets {
		if t.Arch() != "" && !slices.Contains(archs, t.Arch()) {
			archs = append(archs, t.Arch())
		}
	}
	if archs == nil {
		return architectures(simd.All())
	}
	return archs
}

// carryToAsm is carry for an op that is compiled here, and linked with nothing.
func carryToAsm(spec *gen.Spec, o option) (kept bool, err error) {
	text := strings.Join(o.args, "")
	switch {
	case o.link || cgoLinks.MatchString(text):
		return false, fmt.Errorf("%w %s: an op for --asm links no library; add its sources to the op, or generate without --asm", ErrFlag, o)
	case (strings.HasPrefix(text, "-f") || strings.HasPrefix(text, "-std=")) && !o.fromEnv:
		spec.CFlags = append(spec.CFlags, text)
		return true, nil
	}
	kept, err = carry(spec, o)
	if err != nil && !strings.HasPrefix(text, "-D") {
		err = fmt.Errorf("%w %s: an op for --asm is compiled for every target, and takes only -I, -D, -U, -O, -W, -f and -std", ErrFlag, o)
	}
	return kept, err
}

// compileVariants fills in the variants of each architecture, several at a time. The
// error is that of the first that fails, whichever ends first.
func compileVariants(ctx context.Context, spec *gen.Spec, archs []gen.Arch, compilers []*toolchain) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var failures []*error
	for i, a := range archs {
		for k := range a.Variants {
			v, failure := &a.Variants[k], new(error)
			failures = append(failures, failure)
			group.Go(func() error {
				if err := compilers[i].inWorkspace(func(w *workspace) error { return w.compileAlone(ctx, spec, v) }); err != nil {
					*failure = fmt.Errorf("for %v on %s: %w", v.Target, a.Arch, err)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // each has its own error
	for _, failure := range failures {
		if *failure != nil {
			return *failure
		}
	}
	return nil
}

// aloneFlags make code that package link can take apart, and that runs on a Go stack.
// They come after the user's, and so win.
var aloneFlags = map[string]string{
	// Debugging information gives a problem its place. It changes no instruction.
	"": "-ffreestanding -fPIE -fno-common -fno-lto -g2 -gdwarf-4 -ffunction-sections -fdata-sections -fstack-usage " +
		"-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer " +
		"-fno-jump-tables -fno-stack-protector -fno-stack-clash-protection -fno-asynchronous-unwind-tables -fno-unwind-tables",
	"amd64": "-mno-red-zone -fcf-protection=none",
	// Go aligns no code to a page, which the tiny model does not need. x18 is the system's, and x28 is Go's.
	"arm64": fmt.Sprint("-mcmodel=tiny -mbranch-protection=none -mno-outline-atomics -ffixed-x18 -ffixed-x28 -ffixed-x", link.StackRegister),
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
func (w *workspace) aloneCXXFlags(t simd.Target) []string {
	flags := []string{"-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"}
	if w.family() == "gcc" { // whose -fstack-usage has no symbol for a C++ function
		flags = append(flags, "-fcallgraph-info=su")
	}
	// Highway's NEON asks for these by a pragma, which is not enough for gcc 12 or clang 14.
	if t.Arch() == "arm64" {
		flags = append(flags, gen.March(t.Arch(), t)+"+crypto")
	}
	return flags
}

// usersFlags returns what the op's author has given, and the way to Highway.
func (w *workspace) usersFlags(ctx context.Context, spec gen.Spec) (flags []string, err error) {
	spec.IncludeDirs = slices.Clone(spec.IncludeDirs)
	for i, dir := range spec.IncludeDirs {
		if spec.IncludeDirs[i], err = w.withoutSystemHeaders(dir); err != nil {
			return nil, err
		}
	}
	flags = append(spec.Flags(), "-Werror=implicit-function-declaration")
	if spec.NoVectorizer && w.family() == "gcc" {
		flags = append(flags, noVectorizer...)
	}
	highway, err := w.installedHighway(ctx, spec.Sources)
	return append(flags, highway...), err
}

// compileAlone compiles the op's sources, and simdop's own C library, for one target.
func (w *workspace) compileAlone(ctx context.Context, spec *gen.Spec, v *gen.Variant) error {
	builtin, err := w.builtinHeaders(ctx)
	if err = errors.Join(err, os.CopyFS(w.dir, include.Freestanding)); err != nil {
		return err
	}
	target, err := flagsFor(v.Target, nil, nil)
	if err != nil {
		return err
	}
	var own []string
	for _, key := range []string{"", w.arch(), w.family(), w.family() + " " + w.arch()} {
		own = append(own, strings.Fields(aloneFlags[key])...)
	}
	own = slices.Concat(own, w.unsignedChar(), []string{gen.March(w.arch(), v.Target),
		"-nostdinc", "-I" + w.dir, "-isystem", builtin, "-isystem", w.path("freestanding"), "-include", w.path("freestanding/prelude.h")})
	users, err := w.usersFlags(ctx, *spec)
	if err != nil {
		return err
	}
	if err := w.checkExtensions(ctx, v.Target, slices.Concat(target, users, own)); err != nil {
		return err
	}
	for _, source := range spec.Sources {
		flags := slices.Concat(target, users, own, []string{"-fmacro-prefix-map=" + filepath.Dir(source) + "/="})
		headers := "the compiler's own headers, simdop's, its own, and a small math.h and string.h"
		if cdecl.IsCXX(source) {
			flags = append(flags, w.aloneCXXFlags(v.Target)...)
			headers += ". It has no C++ library, and takes Highway from <simdop/highway.h>"
		}
		u, err := w.preprocess(ctx, flags, source)
		if isCompileError(err) {
			return fmt.Errorf("%w\nAn op for --asm has %s", err, headers)
		}
		if err != nil {
			return err
		}
		object, err := w.compile(ctx, v.Target, flags, u)
		if err == nil {
			err = w.keep(v, object)
		}
		if err == nil {
			err = w.addAssembly(ctx, v, flags, source)
		}
		if err == nil {
			_, err = w.ask(ctx, flags, &u)
		}
		if err != nil {
			return err
		}
		v.Exports = append(v.Exports, u.Exports...)
	}
	// gcc must not turn the loop in memset into a call of memset.
	runtimeFlags := map[string][]string{"gcc": {"-fno-tree-loop-distribute-patterns"}}[w.family()]
	object, err := w.invoke(ctx, slices.Concat(target, own, runtimeFlags, []string{"-O2", "-c"}, asInput(w.path("freestanding/runtime.c"))), nil, "unit.o")
	if err != nil {
		return err
	}
	return w.keep(v, object)
}

// addAssembly gives v's last object the text of its assembly, if it takes that to tell the extensions.
func (w *workspace) addAssembly(ctx context.Context, v *gen.Variant, flags []string, source string) error {
	object := v.Objects[len(v.Objects)-1]
	if slices.Contains(v.Target.Features(), "bmi") || !object.NeedsAssembly() {
		return nil
	}
	text, err := w.invoke(ctx, slices.Concat(w.flagsIn(languageOf(source), flags), []string{"-w", "-g0", "-S"}, asInput(source)), nil, "text.s")
	object.ReadAssembly(text)
	return err
}

// keep adds the object that has just been compiled to v.
func (w *workspace) keep(v *gen.Variant, object []byte) error {
	var usage []byte
	for _, name := range []string{"unit.su", "unit.ci"} {
		report, _ := os.ReadFile(w.path(name)) // there is none for a source with no functions
		usage = append(usage, report...)
		_ = os.Remove(w.path(name))
	}
	o, err := link.Read(object, usage)
	v.Objects = append(v.Objects, o)
	return err
}
