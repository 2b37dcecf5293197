//go:build mage

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/magefile/mage/mg"
	"github.com/magefile/mage/sh"
)

const (
	rootModule  = "github.com/simdop/simdop"
	releasesDir = "builder/internal/released/testdata"

	// apidiff is installed by version, so that importers' module graphs do not gain its requirements.
	apidiffPackage = "golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f"
	apidiff        = outDir + "/tools/apidiff"
)

// API fails if a public package has changed in a way that breaks programs written for a release.
func API(ctx context.Context) error {
	mg.CtxDeps(ctx, installApidiff)
	exports, err := filepath.Glob(releasesDir + "/*/api/*.export")
	if err != nil || len(exports) == 0 {
		return errors.Join(err, errors.New(releasesDir+" has no export files"))
	}
	var failures []error
	for _, export := range exports {
		pkg := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(export), ".export"), "-", "/") // builder-jit.export is builder/jit
		failures = append(failures, compareAPI(export, pkg, ""))
		if pkg == "adam/mpi" {
			failures = append(failures, compareMPI(export, pkg))
		}
	}
	return errors.Join(failures...)
}

// compareMPI checks the files behind the mpi build tag, which only compile where Open MPI is installed.
func compareMPI(export, pkg string) error {
	missing := findMPI()
	if missing == nil {
		return compareAPI(export, pkg, "mpi")
	}
	if requireTools {
		return missing
	}
	fmt.Printf("%s with -tags=mpi is SKIPPED: %v\n", pkg, missing)
	return nil
}

// compareAPI holds a package, built with some tags, to an export file.
func compareAPI(export, pkg, tags string) error {
	env := variables{}
	build := pkg
	if tags != "" {
		env = variables{"GOFLAGS": "-tags=" + tags, "CGO_ENABLED": "1"}
		build += " with -tags=" + tags
	}
	// apidiff prints what it finds, and still exits with 0.
	changes, err := inWorkspace(env, apidiff, "-incompatible", export, path.Join(rootModule, pkg))
	if changes != "" {
		return fmt.Errorf("%s is incompatible with %s:\n%s", build, export, changes)
	}
	if err == nil {
		fmt.Printf("%-23s is compatible with %s\n", build, export)
	}
	return err
}

// RecordAPI writes the export files of a new release, which the target api then holds the code to.
func RecordAPI(ctx context.Context, release string) error {
	if err := findMPI(); err != nil {
		return err
	}
	mg.CtxDeps(ctx, installApidiff)
	packages, err := inWorkspace(variables{}, "go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, rootModule+"/...")
	if err != nil {
		return err
	}
	dir := filepath.Join(releasesDir, release, "api")
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil { // a release is never recorded again
		return err
	}
	for pkg := range strings.FieldsSeq(packages) {
		if strings.Contains(pkg+"/", "/internal/") {
			continue
		}
		name := strings.ReplaceAll(strings.TrimPrefix(pkg, rootModule+"/"), "/", "-") + ".export"
		// -trimpath keeps the checkout's path out of the file.
		env := variables{"GOFLAGS": "-trimpath -tags=mpi", "CGO_ENABLED": "1"}
		if _, err := inWorkspace(env, apidiff, "-w", filepath.Join(dir, name), pkg); err != nil {
			return err
		}
	}
	return nil
}

func installApidiff(ctx context.Context) error {
	dir, err := filepath.Abs(path.Dir(apidiff))
	if err != nil {
		return err
	}
	return run(ctx, variables{"GOBIN": dir}, "go", "install", apidiffPackage)
}

// inWorkspace returns the output of a command that sees the gorgonia module as well as the root's.
func inWorkspace(env variables, command string, args ...string) (_ string, err error) {
	env["GOWORK"], err = filepath.Abs(gorgoniaModule + "/go.work")
	if err != nil {
		return "", err
	}
	return sh.OutputWith(env, command, args...)
}
