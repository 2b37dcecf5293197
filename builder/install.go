package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/simdop/simdop/builder/internal/manifest"
	"github.com/simdop/simdop/simd"
)

// Install builds op for a list of targets, in parallel, and writes each library
// to dir/<target>/lib<op>.so, with the platform's suffix, beside a C header <op>.h.
//
// The list is as for [simd.ParseTargets]. What it leaves to us is held to what
// the compiler can build: an empty list, "auto" and "native" fall back as
// [simd.Auto] does, and "all" leaves the other targets out. A target that the
// list names must build. With an error, nothing is written.
func (b *Builder) Install(ctx context.Context, op Op, dir, list string) ([]Library, error) {
	named, optional, err := readList(list)
	if err != nil {
		return nil, err
	}
	j, tc, err := b.prepare(ctx, op)
	if err != nil {
		return nil, prefix(err)
	}
	targets := slices.Concat(named, slices.DeleteFunc(optional, func(t simd.Target) bool { return !tc.hasArchOf(t) }))
	built := make([]Library, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range targets {
		group.Go(func() (err error) {
			if built[i], err = tc.build(ctx, j, t); errors.Is(err, ErrTarget) && i >= len(named) && t != simd.Scalar {
				b.logf("leaving a target out: %v", err)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, prefix(err)
	}
	var installed []Library
	for _, lib := range built {
		to := Library{filepath.Join(dir, lib.Target.String(), "lib"+j.name+filepath.Ext(lib.Path)), lib.Target}
		if lib.Path == "" || slices.Contains(installed, to) {
			continue
		}
		if err := install(lib.Path, to.Path, j.name); err != nil {
			return nil, prefix(err)
		}
		installed = append(installed, to)
	}
	return installed, nil
}

var listEntry = regexp.MustCompile(`[^,;\s]+`)

// readList tells the targets that a list names, with Auto for an automatic
// choice, from those that only "all" brings in.
func readList(list string) (named, optional []simd.Target, err error) {
	if _, err := simd.ParseTargets(list); err != nil {
		return nil, nil, err
	}
	for _, entry := range listEntry.FindAllString(strings.ToLower(list), -1) {
		switch targets, _ := simd.ParseTargets(entry); entry {
		case "all":
			optional = targets
		case "auto", "native":
			named = append(named, simd.Auto)
		default:
			named = append(named, targets...)
		}
	}
	if named == nil && optional == nil {
		named = []simd.Target{simd.Auto}
	}
	return named, optional, nil
}

func install(from, to, name string) error {
	library, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	m, err := manifest.Find(library)
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	dir := filepath.Dir(to)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return cmp.Or(replaceFile(to, library, 0o777), replaceFile(filepath.Join(dir, name+".h"), m.Header(name), 0o666))
}

// replaceFile renames a whole file into place: overwriting a library would crash
// the processes that have it loaded.
func replaceFile(path string, content []byte, mode os.FileMode) error {
	partial := fmt.Sprintf("%s.%08x.partial", path, rand.Uint32())
	defer os.Remove(partial)
	if err := os.WriteFile(partial, content, mode); err != nil {
		return err
	}
	return os.Rename(partial, path)
}
