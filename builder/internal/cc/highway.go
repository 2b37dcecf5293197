package cc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// InstalledHighway returns the directory, for -isystem, of the Highway that pkg-config
// knows. There is none for an op in C, or if it knows none: <simdop/highway.h> then
// says how to get it.
func (w *Workspace) InstalledHighway(ctx context.Context, sources []string) (string, error) {
	if !slices.ContainsFunc(sources, IsCXX) {
		return "", nil
	}
	command := []string{"pkg-config", "--variable=includedir", "libhwy"}
	w.logCommand(command)
	out, _ := exec.CommandContext(ctx, command[0], command[1:]...).Output()
	dir := strings.ReplaceAll(strings.TrimSpace(string(out)), `\ `, " ")
	if dir == "" {
		return "", ctx.Err()
	}
	return w.withoutSystemHeaders(dir)
}

// withoutSystemHeaders returns dir, unless that has both Highway and the system's C library,
// as /usr/include may. Then it returns a directory that leads to Highway alone.
func (w *Workspace) withoutSystemHeaders(dir string) (string, error) {
	if !exists(filepath.Join(dir, "hwy")) || !exists(filepath.Join(dir, "stdio.h")) {
		return dir, nil
	}
	highway, err := filepath.Abs(filepath.Join(dir, "hwy"))
	if err != nil {
		return "", err
	}
	alone := w.Path("highway")
	for n := 2; exists(alone); n++ {
		alone = w.Path(fmt.Sprint("highway", n))
	}
	if err := os.Mkdir(alone, 0o777); err != nil {
		return "", err
	}
	return alone, os.Symlink(highway, filepath.Join(alone, "hwy"))
}

// lacksExtensions matches what gcc and clang say of a call from a function that has fewer extensions.
var lacksExtensions = regexp.MustCompile(`target specific option mismatch|requires target feature`)

// adviseOnHighway adds the cure for two mistakes to the outcome of compiling a source that includes files.
func (l Log) adviseOnHighway(source string, files []string, err error) error {
	includes := func(header string) bool {
		return slices.ContainsFunc(files, func(path string) bool { return strings.HasSuffix(filepath.ToSlash(path), header) })
	}
	switch {
	case !includes("hwy/highway.h"):
	case !includes("simdop/highway.h"):
		l.Logf("warning: %s lets Highway choose its target, which may be far below the variant's; include <simdop/highway.h>", source)
	case err != nil && lacksExtensions.MatchString(err.Error()):
		return fmt.Errorf("%w\nCode that calls Highway goes between HWY_BEFORE_NAMESPACE() and HWY_AFTER_NAMESPACE(), and a lambda needs HWY_ATTR", err)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
