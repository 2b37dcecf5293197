//go:build mage

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/kballard/go-shellquote"
	"github.com/magefile/mage/sh"
)

// Wheel builds the PyTorch package into .build: a source package, and from that a wheel.
//
// SIMDOP_PYTHON, or else python3, needs pip and setuptools. With an old C library in SIMDOP_SYSROOT or in that
// Python's conda environment, and with auditwheel, the wheel is one for every Linux that has that library or a later one.
func Wheel(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "simdop-wheel")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	prefix, err := sh.Output(python(), "-c", "import sys; print(sys.prefix)")
	if err != nil {
		return err
	}
	env := variables{"PYTHON": python(), "SCRATCH": scratch}
	env["PATH"] = filepath.Join(prefix, "bin") + string(os.PathListSeparator) + os.Getenv("PATH") // auditwheel runs patchelf
	sysroot := findSysroot(prefix)
	if sysroot != "" {
		buildAgainst(env, sysroot)
	}

	old, _ := filepath.Glob(outDir + "/simdop-*")
	for _, file := range old {
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	const buildSource = "import os, setuptools.build_meta as b; out = os.path.abspath('" + outDir + "'); os.chdir('adam/python'); b.build_sdist(out)"
	if err := run(ctx, env, "$PYTHON", "-c", buildSource); err != nil {
		return err
	}
	env["SOURCE"] = firstMatch(outDir + "/simdop-*.tar.gz")
	if err := run(ctx, env, "$PYTHON", "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--wheel-dir", "$SCRATCH", "$SOURCE"); err != nil {
		return err
	}
	env["WHEEL"] = firstMatch(filepath.Join(scratch, "*.whl"))
	if sysroot != "" {
		return run(ctx, env, "$PYTHON", "-m", "auditwheel", "repair", "--wheel-dir", outDir, "$WHEEL")
	}
	if runtime.GOOS == "linux" {
		fmt.Println("This wheel is for this machine's C library and later ones. For a manylinux wheel, see docs/pytorch.md.")
	}
	return sh.Copy(filepath.Join(outDir, filepath.Base(env["WHEEL"])), env["WHEEL"])
}

func findSysroot(prefix string) string {
	return cmp.Or(os.Getenv("SIMDOP_SYSROOT"), firstMatch(filepath.Join(prefix, "*-conda-linux-gnu", "sysroot")))
}

func firstMatch(pattern string) string {
	matches, _ := filepath.Glob(pattern)
	return cmp.Or(matches...)
}

// buildAgainst makes Go and setuptools use a sysroot's C library.
func buildAgainst(env variables, sysroot string) {
	libraries := filepath.Join(sysroot, "usr", "lib64") // where Debian's gcc does not look by itself
	env["CC"] = cmp.Or(os.Getenv("CC"), "cc") + " " + shellquote.Join("--sysroot="+sysroot, "-B"+libraries, "-L"+libraries)
	// Python's own command would record its folders in the module. auditwheel must see which C library it is for.
	env["LDSHARED"] = env["CC"] + " -shared -s -Wl,--no-as-needed"
	env["CFLAGS"] = "-O2"
}
