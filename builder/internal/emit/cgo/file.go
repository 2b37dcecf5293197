package cgo

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
)

// A File is a source or a header, which is copied into the package's directory:
// Go's build cache and go mod vendor see only the .h files there.
type File struct {
	*bind.File
	Path     string  // as it was given or found
	Origin   string  // that, from the package's directory
	IsOurs   bool    // it is one of <simdop/*.h>
	Included []*File // for each of Includes; nil for the system's
}

// copies has the name of each file's copy.
type copies map[*File]string

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameCopies(files []*File) copies {
	names := copies{}
	isTaken := map[string]bool{}
	for _, f := range files {
		// With hyphens, Go cannot take a part of the name for a platform's.
		base := "simdop-" + notInName.ReplaceAllString(strings.ToLower(strings.TrimSuffix(filepath.Base(f.Path), ".h")), "-")
		name := base + ".h"
		for n := 2; isTaken[name]; n++ {
			name = fmt.Sprintf("%s-%d.h", base, n)
		}
		names[f] = name
		isTaken[name] = true
	}
	return names
}

// of returns the copy of f, with its includes renamed. Errors in it point at origin.
func (names copies) of(f *File, origin string) []byte {
	text := fmt.Appendf(nil, "%s\n#line 1 %s\n", emit.Mark, strconv.Quote(filepath.ToSlash(origin)))
	done := 0
	for i, in := range f.Includes {
		if to := f.Included[i]; to != nil {
			text = fmt.Appendf(text, "%s%q", f.Text[done:in.Start], names[to])
			done = in.End
		}
	}
	return append(text, strings.TrimSuffix(f.Text[done:], "\n")+"\n"...)
}

// systemHeaders lists those that files include, and that are not copied.
func systemHeaders(files []*File) (names []string) {
	for _, f := range files {
		for i, in := range f.Includes {
			if f.Included[i] == nil {
				names = append(names, in.Name)
			}
		}
	}
	return names
}
