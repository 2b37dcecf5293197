//go:build mage

package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/magefile/mage/sh"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/simd"
)

// noDebugInfo saves time in a suite that compiles the standard library for itself alone.
// In any other it would cost time, since the flag is part of the build cache's key.
const noDebugInfo = "-gcflags=all=-dwarf=false"

// core is the packages that every build tests. The trainers have nothing to run under -short.
var core = []string{"./simd", "./adam", "./adam/half", "./adam/weights", "./adam/internal/...", "./adam/examples/internal/..."}

// Test tests every package on each target of this CPU, with this machine's own C compiler.
func Test(ctx context.Context) error {
	suites, err := targetSuites()
	if err != nil {
		return err
	}
	return runSuites(ctx, append(suites,
		suite{name: "gorgonia", dir: gorgoniaModule, env: unoptimized(gorgoniaModule), args: []string{"."}},
		suite{name: "generator", dir: generatorModule, env: unoptimized(generatorModule), args: []string{"."}},
	)...)
}

// largeImports has the prefixes of others' large packages, by the module that imports them.
var largeImports = map[string][]string{
	gorgoniaModule:  {"gorgonia.org", "gonum.org", "google.golang.org"},
	generatorModule: {"github.com/mmcloughlin", "golang.org/x/tools"},
}

// unoptimized returns the variables that compile a module's large imports in half the time.
// Test and Lint both use them, so that they share what they compile.
func unoptimized(module string) variables {
	flags := os.Getenv("GOFLAGS")
	for _, prefix := range largeImports[module] {
		flags += " '-gcflags=" + prefix + "/...=-N -l -dwarf=false'"
	}
	return variables{"GOFLAGS": strings.TrimSpace(flags)}
}

// TestToolchains tests the builder with gcc and clang, cross compilers and emulators, and as users install it.
func TestToolchains(ctx context.Context) error {
	return runSuites(ctx, suite{name: "toolchains", env: variables{"SIMDOP_TEST_TOOLCHAINS": "1"}, args: []string{"./builder/..."}})
}

// TestBuilds tests the optimizer without assembly, without cgo, under GOAMD64=v3, under the race detector and over MPI.
func TestBuilds(ctx context.Context) error {
	short := func(args ...string) []string { return slices.Concat([]string{"-short"}, args, core) }
	return runSuites(ctx,
		suite{name: "purego", args: short("-tags=purego")},
		suite{name: "no cgo", env: variables{"CGO_ENABLED": "0"}, args: short("./builder/jit")},
		suite{name: "GOAMD64=v3", env: variables{"GOAMD64": "v3"}, args: short(noDebugInfo), skip: skipUnless(simd.AVX2.Check() == nil, "needs AVX2")},
		suite{name: "race", args: []string{"-race", "-short", "./simd", "./adam", "./adam/internal/team", "./adam/internal/shard"}, cgo: true},
		suite{name: "mpi", args: []string{"-tags=mpi", "./adam/mpi"}, cgo: true, missing: findMPI(), alone: true},
	)
}

// TestEmulated tests the optimizer and the gallery on CPUs that qemu emulates.
func TestEmulated(ctx context.Context) error { return runSuites(ctx, emulatedSuites()...) }

// TestPyTorch tests the Python package, and the files that we share with PyTorch, on the Python that SIMDOP_PYTHON names.
func TestPyTorch(ctx context.Context) error {
	return runSuites(ctx, pythonSuite("PyTorch", "SIMDOP_PYTHON", "./adam", "./adam/python"))
}

// TestOldestPyTorch tests the Python package on SIMDOP_OLDEST_PYTHON, which is Python 3.10 with PyTorch 2.1.
func TestOldestPyTorch(ctx context.Context) error {
	return runSuites(ctx, pythonSuite("oldest PyTorch", "SIMDOP_OLDEST_PYTHON", "./adam/python"))
}

func pythonSuite(name, variable string, packages ...string) suite {
	s := suite{name: name, env: variables{"SIMDOP_PYTHON": os.Getenv(variable)}, cgo: true}
	s.args = append([]string{"-run=PyTorch|TestPackage"}, packages...)
	if os.Getenv(variable) == "" {
		s.missing = errors.New("needs " + variable + " to name a Python with the packages that .ci/run installs")
	}
	return s
}

// newestGo is the latest release of Go, which may be later than that of go.mod.
const newestGo = "go1.27.3"

// Newest runs the tests that lean on Go's runtime with the latest release of Go, which it downloads.
func Newest(ctx context.Context) error {
	env := variables{"GOTOOLCHAIN": newestGo}
	experiment := variables{"GOTOOLCHAIN": newestGo, "GOEXPERIMENT": "simd"}
	test := func(args ...string) error {
		return run(ctx, env, slices.Concat([]string{"go", "test"}, testFlags, args)...)
	}
	return errors.Join(
		test("./builder/jit", "./builder/internal/gallery", "./adam/internal/cadam"),
		test("-short", "./adam/internal/kernel"),
		test("-run=^TestScripts$/^asm(_frames|_library)?$", "./builder/cmd/simdop"),               // profiles, faults and tracebacks through C
		runIn(ctx, callModule, experiment, "go", "test", "-vet=off", "-bench=.", "-benchtime=1x"), // each checks its results
	)
}

// targetSuites has a suite for each target, which is built with the builder's
// flags and fails unless that target is the one chosen.
func targetSuites() ([]suite, error) {
	list, given := os.LookupEnv(targetsVariable)
	if !given {
		list = "all"
	}
	targets, err := simd.ParseTargets(list)
	if err != nil {
		return nil, err
	}
	computing, err := computingPackages()
	if err != nil {
		return nil, err
	}
	var suites []suite
	var unusable []error
	isFirst := true
	for _, t := range targets {
		if err := t.Check(); err != nil {
			suites = append(suites, suite{name: t.String(), skip: err.Error()})
			unusable = append(unusable, err)
			continue
		}
		flags, err := builder.CgoFlags(t)
		if err != nil {
			return nil, err
		}
		env := variables{"SIMDOP_TEST_BEST": t.String(), "CGO_CFLAGS": flags, "SIMDOP_PYTHON": ""}
		if t != simd.Best() { // a cap at the best would hide the tiers above it
			env["SIMDOP_MAX_TARGET"] = t.String()
		}
		if isFirst {
			// The builder's tests try every target themselves, so once is enough.
			suites = append(suites, suite{name: t.String(), env: env, args: []string{"./..."}, alone: true})
			isFirst = false
			continue
		}
		suites = append(suites, suite{name: t.String(), env: env, args: computing})
	}
	if len(unusable) == len(targets) {
		return nil, errors.Join(unusable...)
	}
	return suites, nil
}

// computingPackages lists the packages whose results could depend on the target: simd, and
// those of adam whose tests link it. The Python package only calls those, and is slow to test.
func computingPackages() ([]string, error) {
	listing, err := sh.Output("go", "list", "-test", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./adam/...")
	packages := []string{"./simd"}
	for line := range strings.Lines(listing) {
		imports := strings.Fields(line)
		path, isTest := strings.CutSuffix(imports[0], ".test")
		if isTest && !strings.HasSuffix(path, "/python") && slices.Contains(imports, "github.com/simdop/simdop/simd") {
			packages = append(packages, path)
		}
	}
	return packages, err
}

func skipUnless(canRun bool, reason string) string {
	if canRun {
		return ""
	}
	return reason
}

// notEmulated matches the tests that are slow on an emulator, and add nothing to the tests that compare bits.
const notEmulated = "SmallUpdates|MomentDecays|Unbiased|ThreadsInUse|ThreadCount|Concurrently|Rewritten|NonFinite|DoNotAllocate|Resuming|ListedRows|ChunkEdges" +
	"|TakesOnlyJSON|ManyTensors"

func emulatedSuites() []suite {
	// Each emulated CPU must choose best by itself.
	emulate := func(name, arch string, best simd.Target, qemu ...string) suite {
		return suite{
			name: name, programs: qemu[:1], skip: skipUnless(runtime.GOOS == "linux", "qemu-user needs Linux"),
			env:  variables{"GOARCH": arch, "GOAMD64": "v1", "CGO_CFLAGS": "", "SIMDOP_MAX_TARGET": "", "SIMDOP_TEST_BEST": best.String()},
			args: slices.Concat([]string{"-short", "-skip", notEmulated, "-exec", strings.Join(qemu, " ")}, core),
		}
	}
	x86 := func(cpu string, best simd.Target) suite {
		return emulate("qemu "+cpu, "amd64", best, "qemu-x86_64", "-cpu", cpu+",check=off")
	}
	arm := emulate("qemu arm64", "arm64", simd.NEON, "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
	arm.env["CGO_ENABLED"] = "1"
	arm.env["CC"] = "aarch64-linux-gnu-gcc"
	arm.programs = []string{"qemu-aarch64", arm.env["CC"]}
	arm.cgo = true
	// An emulated test cannot start itself again for another target. The variable makes optest skip those.
	gallery := emulate("qemu arm64 gallery", "arm64", simd.NEON, "qemu-aarch64")
	gallery.env["SIMDOP_OPTEST"] = "1"
	gallery.env["CGO_ENABLED"] = "0"
	gallery.args = []string{"-exec", "qemu-aarch64", "./builder/internal/gallery"}
	other := func(arch string) suite {
		s := emulate("qemu "+arch, arch, simd.Scalar, "qemu-"+arch)
		s.env["CGO_ENABLED"] = "0"
		s.args = slices.Insert(s.args, 0, noDebugInfo)
		return s
	}
	return []suite{
		x86("Nehalem", simd.Scalar), x86("EPYC", simd.AVX2), x86("Haswell,-fma", simd.Scalar), arm, gallery,
		other("riscv64"),
		other("s390x"), // big-endian
	}
}
