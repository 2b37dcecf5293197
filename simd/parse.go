package simd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// ErrUnknownTarget is wrapped by every error of [ParseTargets].
var ErrUnknownTarget = errors.New("unknown target")

// ParseTargets reads a list of target names separated by commas, semicolons or
// white space, in any letter case. Order is kept and repeats drop out.
//
// The names "auto" and "native" mean [Best], as does an empty list; "all" means
// [All], and so no tier. The result never holds [Auto], and may
// hold targets that this CPU cannot run.
func ParseTargets(list string) ([]Target, error) {
	var targets []Target
	add := func(t Target) {
		if !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	for entry := range strings.FieldsFuncSeq(list, isSeparator) {
		switch strings.ToLower(entry) {
		case "auto", "native":
			add(Best())
		case "all":
			for _, t := range All() {
				add(t)
			}
		default:
			r, ok := lookup(entry)
			if !ok {
				return nil, fmt.Errorf("simd: %w %q; the valid names are %s, auto, all",
					ErrUnknownTarget, entry, names(func(row) bool { return true }))
			}
			add(r.target)
		}
	}
	if len(targets) == 0 {
		add(Best())
	}
	return targets, nil
}

func isSeparator(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) }

func lookup(name string) (row, bool) {
	name = strings.ToLower(name)
	for _, r := range table {
		if name == r.name || slices.Contains(r.aliases, name) {
			return r, true
		}
	}
	return row{}, false
}

// names lists the targets that keep accepts, for a message.
func names(keep func(row) bool) string {
	var kept []string
	for _, r := range table {
		if keep(r) {
			kept = append(kept, r.name)
		}
	}
	return strings.Join(kept, ", ")
}
