//go:build mage

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/magefile/mage/sh"
	"golang.org/x/sync/semaphore"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/simd"
)

// Vetting is left to Lint and Cross. A slow or busy machine needs more than go test's ten minutes.
var testFlags = []string{"-count=1", "-vet=off", "-timeout=2h"}

// A suite is one run of go test.
type suite struct {
	name     string
	dir      string
	env      variables
	args     []string
	programs []string // that it needs
	cgo      bool     // it needs cgo
	missing  error    // what else it needs and lacks
	alone    bool     // it needs every core
	skip     string   // why it cannot run here
}

// noDebugInfo saves time in a suite that compiles the standard library for itself alone.
// In any other it would cost time, since the flag is part of the build cache's key.
const noDebugInfo = "-gcflags=all=-dwarf=false"

// requireTools makes a missing tool a failure, and not a skip.
var requireTools = os.Getenv("SIMDOP_REQUIRE_TOOLS") == "1"

// core is the packages that every build tests. The trainers have nothing to run under -short.
var core = []string{"./simd", "./adam", "./adam/half", "./adam/weights", "./adam/internal/...", "./adam/examples/internal/..."}

// Test runs the tests on each target of this CPU, then on other builds and emulated CPUs.
func Test(ctx context.Context) error {
	report, err := new(builder.Builder).Report(ctx)
	if err != nil {
		return err
	}
	cgo, err := sh.Output("go", "env", "CGO_ENABLED")
	if err != nil {
		return err
	}
	hasCgo := report.CompilerError == "" && cgo == "1"
	suites, err := targetSuites()
	if err != nil {
		return err
	}
	suites = slices.Concat(suites, buildSuites(), emulatedSuites())
	suites = append(suites, suite{name: "mpi", args: []string{"-tags=mpi", "./adam/mpi"}, cgo: true, missing: findMPI(), alone: true})
	summary, failures := make([]string, len(suites)), make([]error, len(suites))
	// Most suites wait for one package that uses one core, so several run at once.
	cores := int64(runtime.GOMAXPROCS(0))
	free := semaphore.NewWeighted(cores)
	for i, s := range suites {
		need := int64(1)
		if s.alone {
			need = cores
		}
		if err := free.Acquire(ctx, need); err != nil {
			break
		}
		go func() {
			defer free.Release(need)
			start := time.Now()
			outcome, err := s.run(hasCgo)
			summary[i] = fmt.Sprintf("%-20s %4.0fs  %s\n", s.name, time.Since(start).Seconds(), outcome)
			failures[i] = err
		}()
	}
	_ = free.Acquire(context.WithoutCancel(ctx), cores) // waits for them all, and cannot fail
	fmt.Print("\n", strings.Join(summary, ""))
	return errors.Join(append(failures, ctx.Err())...)
}

// newestGo is the latest release of Go, which may be later than that of go.mod.
const newestGo = "go1.27.3"

// Newest runs the tests that lean on Go's runtime with the latest release of Go, which it downloads.
func Newest(ctx context.Context) error {
	env := variables{"GOTOOLCHAIN": newestGo}
	test := func(args ...string) error {
		return run(ctx, env, slices.Concat([]string{"go", "test"}, testFlags, args)...)
	}
	return errors.Join(
		test("./builder/jit", "./builder/internal/gallery", "./adam/internal/cadam"),
		test("-short", "./adam/internal/kernel"),
		test("-run=^TestScripts$/^asm(_frames)?$", "./builder/cmd/simdop"),                                                            // profiles, faults and tracebacks through C
		runIn(ctx, callModule, variables{"GOTOOLCHAIN": newestGo, "GOEXPERIMENT": "simd"}, "go", "test", "-bench=.", "-benchtime=1x"), // each checks its results
	)
}

func (s suite) run(hasCgo bool) (outcome string, err error) {
	if s.skip != "" {
		return "SKIPPED: " + s.skip, nil
	}
	missing := s.missing
	for _, program := range s.programs {
		if _, err := exec.LookPath(program); err != nil {
			missing = err
		}
	}
	env := variables{"GOGC": cmp.Or(os.Getenv("GOGC"), "400")} // much of the compiler's time goes to collecting
	maps.Copy(env, s.env)
	if !hasCgo {
		env["CGO_ENABLED"] = "0"
		if s.cgo {
			missing = errors.New("needs cgo and a C compiler")
		}
	}
	if missing != nil && requireTools {
		return "FAILED", fmt.Errorf("%s: %w", s.name, missing)
	}
	if missing != nil {
		return "SKIPPED: " + missing.Error(), nil
	}
	args := slices.Concat([]string{"go", "test", "-C", cmp.Or(s.dir, ".")}, testFlags, s.args)
	fmt.Printf("== %s has started\n", s.name)
	var output strings.Builder
	_, err = sh.Exec(env, &output, &output, args[0], args[1:]...)
	fmt.Printf("\n== %s\n$ %s\n%s\n", s.name, commandLine(env, args), &output)
	if err != nil {
		return "FAILED", err
	}
	return "ok", nil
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
		env := variables{"SIMDOP_MAX_TARGET": t.String(), "SIMDOP_TEST_BEST": t.String(), "CGO_CFLAGS": flags}
		if isFirst {
			// The builder's tests try every target themselves, so once is enough.
			suites = append(suites, suite{name: t.String(), env: env, args: []string{"./..."}})
			isFirst = false
			continue
		}
		env["SIMDOP_PYTHON"] = "" // PyTorch would get the same bits again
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

func buildSuites() []suite {
	short := func(args ...string) []string { return slices.Concat([]string{"-short"}, args, core) }
	return []suite{
		{name: "purego", args: short("-tags=purego")},
		{name: "no cgo", env: variables{"CGO_ENABLED": "0"}, args: short("./builder/jit")},
		{name: "GOAMD64=v3", env: variables{"GOAMD64": "v3"}, args: short(noDebugInfo), skip: skipUnless(simd.AVX2.Check() == nil, "needs AVX2")},
		{name: "race", args: []string{"-race", "-short", "./simd", "./adam", "./adam/internal/team"}, cgo: true},
		{name: "generator", dir: generatorModule, args: []string{"."}},
		{name: "gorgonia", dir: gorgoniaModule, args: []string{"."}},
	}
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
	gallery.args = []string{"-exec", "qemu-aarch64", "./builder/internal/gallery"}
	other := func(arch string) suite {
		s := emulate("qemu "+arch, arch, simd.Scalar, "qemu-"+arch)
		s.args = slices.Insert(s.args, 0, noDebugInfo)
		return s
	}
	return []suite{
		x86("Nehalem", simd.Scalar), x86("EPYC", simd.AVX2), x86("Haswell,-fma", simd.Scalar), arm, gallery,
		other("riscv64"),
		other("s390x"), // big-endian
	}
}
