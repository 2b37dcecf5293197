//go:build mage

// simdop's build targets. SIMDOP_TARGETS gives build and test a list such as avx2,scalar.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kballard/go-shellquote"
	"github.com/magefile/mage/mg"
	"github.com/magefile/mage/sh"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/simd"
)

const (
	targetsVariable = "SIMDOP_TARGETS"
	outDir          = ".build"
	adamOp          = "adam/internal/cadam/c/adam.c"
)

// Default is what plain mage runs.
var Default = Train

// Train detects the CPU, builds, and trains a network on handwritten digits.
func Train(ctx context.Context) error {
	mg.CtxDeps(ctx, Report)
	fmt.Println()
	mg.CtxDeps(ctx, Build)
	fmt.Println()
	return run(ctx, nil, filepath.Join(outDir, "bin", "train"))
}

// LM trains a small language model on Newton's Opticks, in about two minutes on two cores.
func LM(ctx context.Context) error {
	if err := run(ctx, nil, "go", "build", "-o", outDir+"/bin/", "./adam/examples/lm"); err != nil {
		return err
	}
	return run(ctx, nil, filepath.Join(outDir, "bin", "lm"))
}

// MPI trains that language model on two ranks of Open MPI, each with half the optimizer's state.
func MPI(ctx context.Context) error {
	if err := findMPI(); err != nil {
		return err
	}
	program := filepath.Join(outDir, "bin", "lm-mpi")
	if err := run(ctx, variables{"CGO_ENABLED": "1"}, "go", "build", "-tags=mpi", "-o", program, "./adam/examples/lm"); err != nil {
		return err
	}
	// Containers often have only root, and mpirun counts cores where Go counts threads.
	return run(ctx, nil, "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-np", "2", program, "--mpi", "--steps", "500")
}

func findMPI() error {
	_, err := exec.LookPath("mpirun")
	if err == nil {
		_, err = sh.Output("pkg-config", "--exists", "ompi-c")
	}
	if err != nil {
		return fmt.Errorf("needs Open MPI: install Debian's openmpi-bin, libopenmpi-dev and pkg-config, or conda-forge's openmpi and pkg-config (%w)", err)
	}
	return nil
}

// Report shows the CPU, the targets it can run and those the C compiler can build.
func Report(ctx context.Context) error {
	report, err := new(builder.Builder).Report(ctx)
	if err == nil {
		fmt.Println(report)
	}
	return err
}

// Flags prints the compile flags of each target in SIMDOP_TARGETS, by default the best.
func Flags() error {
	targets, err := simd.ParseTargets(os.Getenv(targetsVariable))
	if err != nil {
		return err
	}
	for _, t := range targets {
		flags, err := builder.Flags(t)
		if err != nil {
			return err
		}
		fmt.Printf("%-7v %s\n", t, shellquote.Join(flags...))
	}
	return nil
}

// Build compiles the C op for SIMDOP_TARGETS, and the Go programs, into .build.
func Build(ctx context.Context) error {
	mg.Deps(Flags)
	var env variables
	op := builder.Op{Sources: []string{adamOp}}
	libs, err := (&builder.Builder{Log: os.Stderr}).Install(ctx, op, outDir, os.Getenv(targetsVariable))
	if errors.Is(err, builder.ErrNoCompiler) {
		fmt.Printf("The C op was left out (%v)\n", err)
		env = variables{"CGO_ENABLED": "0"}
	} else if err != nil {
		return err
	}
	for _, lib := range libs {
		fmt.Println("built", lib.Path)
	}
	// These pick their target at run time, so they get no flags and run on any CPU.
	return run(ctx, env, "go", "build", "-o", outDir+"/bin/", "./builder/cmd/simdop", "./adam/examples/train")
}

// Bench runs the Go benchmarks.
func Bench(ctx context.Context) error {
	return run(ctx, nil, "go", "test", "-run=^$", "-bench=.", "-p=1", "-timeout=0", "./...")
}

// Compare times the Python package beside PyTorch, and writes docs/benchmarks.md and its chart.
// SIMDOP_PYTHON, or else python3, needs torch, safetensors and matplotlib.
func Compare(ctx context.Context) error {
	installed, err := os.MkdirTemp("", "simdop-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(installed)
	env := variables{"PYTHON": python(), "PYTHONPATH": installed}
	if err := run(ctx, env, "$PYTHON", "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", "--target", "$PYTHONPATH", "./adam/python"); err != nil {
		return err
	}
	return run(ctx, env, "$PYTHON", "adam/python/bench/compare.py", "--docs", "docs")
}

func python() string { return cmp.Or(os.Getenv("SIMDOP_PYTHON"), "python3") }

// Generate rewrites the assembly, Python's table of the rules, and the packages of C ops.
func Generate(ctx context.Context) error {
	// A generated package would record the macros and libraries of the user's flags.
	env := variables{"CFLAGS": "", "LDFLAGS": "", "CC": "gcc"}
	return errors.Join(run(ctx, env, "go", "generate", "./..."), runIn(ctx, callModule, env, "go", "generate", "."))
}

// Clean removes what build has written.
func Clean() error { return sh.Rm(outDir) }
