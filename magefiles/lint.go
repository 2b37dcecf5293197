//go:build mage

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/magefile/mage/sh"
)

// The modules beside the root's.
const (
	generatorModule = "adam/internal/kernel/_asm"
	gorgoniaModule  = "adam/gorgonia"
	callModule      = "builder/bench"
)

// Lint runs go vet, golangci-lint, the C compiler's warnings, ruff, mypy, shellcheck and actionlint.
func Lint(ctx context.Context) error {
	// golangci-lint's shared cache replays findings under the paths of another
	// checkout, which the exclusions in .golangci.yml do not match.
	cache, err := os.MkdirTemp("", "simdop-lint")
	if err != nil {
		return err
	}
	defer os.RemoveAll(cache)

	var failures []error
	check := func(dir string, env variables, command string) {
		failures = append(failures, runIn(ctx, dir, env, strings.Fields(command)...))
	}
	for _, module := range []string{".", generatorModule, gorgoniaModule, callModule} {
		env := unoptimized(module)
		env["GOLANGCI_LINT_CACHE"] = cache
		if module == "." || module == callModule { // the others have no C
			// cgo's own C has unused parameters. The ops get every warning below.
			env["CGO_CFLAGS"] = "-O2 -Wall -Wextra -Werror -Wno-unused-parameter"
		}
		check(module, env, "go vet -tags=mage,mpi ./...")
		check(module, env, "golangci-lint run --allow-parallel-runners --build-tags=mage,mpi")
	}
	// Given in CC, the warnings reach simdop's own C library too.
	check(".", nil, "go build -o "+outDir+"/bin/ ./builder/cmd/simdop")
	for _, op := range []string{adamOp, "adam/examples/internal/kernels/c/kernels.c", "builder/bench/c/dot.c"} {
		env := variables{"CC": "clang -Wall -Wextra -Werror"}
		check(".", env, outDir+"/bin/simdop gen --asm --package lint -o "+outDir+"/_lint "+op)
	}
	failures = append(failures, lintNativeModule(ctx))
	check(".", nil, "ruff check .")
	check(".", nil, "mypy --disallow-untyped-defs --ignore-missing-imports --exclude=adam/python/(build|tests) adam")
	check(".", nil, "shellcheck .ci/run")
	check(".", nil, "actionlint")
	return errors.Join(failures...)
}

// lintNativeModule compiles the Python package's C against the headers of SIMDOP_PYTHON or python3.
func lintNativeModule(ctx context.Context) error {
	headers, err := sh.Output(python(), "-c", "import sysconfig; print(sysconfig.get_path('include'))")
	if err != nil {
		return err
	}
	sources, _ := filepath.Glob("adam/python/walk/*.c")
	sources = append(sources, "adam/python/bench/limit.c")
	command := strings.Fields("clang -Wall -Wextra -Werror -fsyntax-only -isystem $HEADERS")
	return run(ctx, variables{"HEADERS": headers}, append(command, sources...)...)
}

// Cross compiles for the other platforms that simdop supports. TestEmulated runs two more.
func Cross(ctx context.Context) error {
	var failures []error
	compile := func(platform, verb string, packages ...string) {
		goos, goarch, _ := strings.Cut(platform, "/")
		if goos == runtime.GOOS && goarch == runtime.GOARCH {
			return
		}
		env := variables{"GOOS": goos, "GOARCH": goarch, "CGO_ENABLED": "0"}
		// Nothing here is run, and optimizing the standard library would double the time.
		command := []string{"go", verb, "-gcflags=all=-N -l -dwarf=false"}
		failures = append(failures, run(ctx, env, append(command, packages...)...))
	}
	// These have each architecture with assembly, each system and each size of a word.
	for _, platform := range []string{"linux/amd64", "darwin/arm64", "windows/amd64", "linux/386"} {
		compile(platform, "build", "./...")
		compile(platform, "vet", "./...")
	}
	// The rest differ from those only in the packages that choose between assembly and Go.
	for _, platform := range []string{"linux/arm64", "darwin/amd64", "windows/arm64", "linux/ppc64le", "js/wasm"} {
		compile(platform, "build", "./adam", "./adam/weights", "./builder/internal/gallery")
	}
	return errors.Join(failures...)
}
