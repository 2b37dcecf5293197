package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/simdop/simdop/builder/internal/manifest"
	"github.com/simdop/simdop/builder/internal/output"
	"github.com/simdop/simdop/simd"
)

// Install builds op for a list of targets, in parallel, and writes each library
// to dir/<target>/lib<op>.so, with the platform's suffix, beside a C header <op>.h.
//
// The list is as for [simd.ParseTargets]. What it leaves to us is held to what
// the compiler can build: an empty list, "auto" and "native" fall back as
// [simd.Auto] does, and "all" leaves the other targets out. A target that the
// list names must build. Install replaces only files that it has written. With an
// error, nothing is written.
func (b *Builder) Install(ctx context.Context, op Op, dir, list string) ([]Library, error) {
	named, optional, err := readList(list)
	if err != nil {
		return nil, err
	}
	j, tc, err := b.prepare(ctx, op)
	if err != nil {
		return nil, prefix(err)
	}
	store, temporary, err := b.cacheOrTemporary()
	if err != nil {
		return nil, prefix(err)
	}
	if temporary {
		defer os.RemoveAll(string(store))
	}
	targets := slices.Concat(named, slices.DeleteFunc(optional, func(t simd.Target) bool { return !tc.hasArchOf(t) }))
	built := make([]library, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range targets {
		group.Go(func() (err error) {
			built[i], err = tc.build(ctx, j, t, store)
			if errors.Is(err, ErrTarget) && i >= len(named) && t != simd.Scalar {
				b.logf("leaving a target out: %v", err)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, prefix(err)
	}
	installed, err := install(built, dir, j.name)
	return installed, prefix(err)
}

func install(built []library, dir, name string) (installed []Library, err error) {
	var files []output.File
	for _, lib := range built {
		to := Library{filepath.Join(dir, lib.target.String(), "lib"+name+filepath.Ext(lib.Path)), lib.target}
		if lib.Path != "" && !slices.Contains(installed, to) {
			m, err := manifest.Find(lib.Content)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", lib.Path, err)
			}
			installed = append(installed, to)
			files = append(files, output.File{Path: to.Path, Content: lib.Content, Mode: 0o777},
				output.File{Path: filepath.Join(filepath.Dir(to.Path), name+".h"), Content: m.Header(name), Mode: 0o666})
		}
	}
	if err := output.Write(files, manifest.Written); err != nil {
		return nil, err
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
