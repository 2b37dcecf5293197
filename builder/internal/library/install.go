package library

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

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/builder/internal/output"
	"github.com/simdop/simdop/simd"
)

// Install builds the libraries of a list in parallel, and writes each to a folder of
// its own in dir, beside its header. It is the last use of b.
func (b *Builder) Install(ctx context.Context, dir string, list List) ([]Library, error) {
	if b.isTemporary {
		defer os.RemoveAll(string(b.store))
	}
	targets := slices.Clone(list.named)
	for _, t := range list.optional {
		if b.tc.HasArchOf(t) {
			targets = append(targets, t)
		}
	}
	built := make([]Library, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range targets {
		group.Go(func() (err error) {
			built[i], err = b.Build(ctx, t)
			isOptional := i >= len(list.named) && t != simd.Scalar
			if isOptional && errors.Is(err, cc.ErrTarget) {
				b.tc.Logf("leaving a target out: %v", err)
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return install(built, dir, b.op.Name)
}

func install(built []Library, dir, name string) (installed []Library, err error) {
	var files []output.File
	for _, lib := range built {
		isRepeat := slices.ContainsFunc(installed, func(other Library) bool { return other.Target == lib.Target })
		if lib.Path == "" || isRepeat {
			continue
		}
		m, err := FindManifest(lib.Content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", lib.Path, err)
		}
		folder := filepath.Join(dir, lib.Target.String())
		lib.Path = filepath.Join(folder, "lib"+name+filepath.Ext(lib.Path))
		installed = append(installed, lib)
		files = append(files,
			output.File{Path: lib.Path, Content: lib.Content, Mode: 0o777},
			output.File{Path: filepath.Join(folder, name+".h"), Content: m.Header(name), Mode: 0o666})
	}
	if err := output.Write(files, isOurs); err != nil {
		return nil, err
	}
	return installed, nil
}

// A List is the targets to install.
type List struct {
	named    []simd.Target // with Auto for an automatic choice
	optional []simd.Target // those that only "all" brings in
}

var listEntry = regexp.MustCompile(`[^,;\s]+`)

// ParseList reads what [simd.ParseTargets] does.
func ParseList(text string) (list List, err error) {
	if _, err := simd.ParseTargets(text); err != nil {
		return List{}, err
	}
	for _, entry := range listEntry.FindAllString(strings.ToLower(text), -1) {
		switch targets, _ := simd.ParseTargets(entry); entry {
		case "all":
			list.optional = targets
		case "auto", "native":
			list.named = append(list.named, simd.Auto)
		default:
			list.named = append(list.named, targets...)
		}
	}
	if list.named == nil && list.optional == nil {
		list.named = []simd.Target{simd.Auto}
	}
	return list, nil
}
