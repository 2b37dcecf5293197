// Package persist moves a store's parameters to and from files: checkpoints, which have
// their state too, and pretrained weights. It names the tensors, matches a file's with
// the slots, and restores them.
package persist

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
)

// Files saves and loads a store whose slots have just been bound. Every rank makes the same calls.
type Files struct {
	Store *store.Store
	Ranks shard.Ranks
}

// A checkpoint has a parameter's value under its name, and its state under its name and a suffix.
const valueSuffix, stepSuffix = "", ".step"

var masterSuffix = kernel.MasterArray.Suffix

// stateSuffixes lists those of every rule.
var stateSuffixes = func() (all []string) {
	for _, r := range rule.All {
		for _, a := range r.State {
			if !slices.Contains(all, a.Suffix) {
				all = append(all, a.Suffix)
			}
		}
	}
	return append(all, masterSuffix, stepSuffix)
}()

// reserves reports whether a parameter under r may need a suffix.
func reserves(r *rule.Rule, suffix string) bool {
	if suffix == stepSuffix || suffix == masterSuffix {
		return r != rule.None
	}
	_, found := withSuffix(r.State, suffix)
	return found
}

func withSuffix(arrays []rule.Array, suffix string) (rule.Array, bool) {
	for _, a := range arrays {
		if a.Suffix == suffix {
			return a, true
		}
	}
	return rule.Array{}, false
}

// CheckName refuses a name for a new parameter under r that would not be distinct in a checkpoint.
func CheckName(st *store.Store, name string, r *rule.Rule) error {
	if st.Named(name) != nil {
		return fault.Errorf(fault.ErrName, "the name is taken; give each parameter its own")
	}
	for _, suffix := range stateSuffixes {
		base, hasSuffix := strings.CutSuffix(name, suffix)
		if hasSuffix && st.Named(base) != nil && reserves(st.Named(base).Kernel.Rule, suffix) {
			return fault.Errorf(fault.ErrName, "checkpoints use this name for the state of %q; rename one of them", base)
		}
		if reserves(r, suffix) && st.Named(name+suffix) != nil {
			return fault.Errorf(fault.ErrName, "checkpoints would store its state as %q, which is a parameter; rename one of them", name+suffix)
		}
	}
	return checkStorable(name)
}

func checkStorable(name string) error {
	switch {
	case name == checkpoint.ReservedName:
		return fault.Errorf(fault.ErrName, "checkpoints reserve this name; choose another")
	case !utf8.ValidString(name):
		return fault.Errorf(fault.ErrName, "the name is not UTF-8, which checkpoints need")
	}
	return nil
}

// A place is where a tensor of a file belongs in a store.
type place struct {
	slot   *store.Slot
	suffix string
}

// placeOf finds the place of a name, under any rule. A parameter's own name comes first.
func placeOf(st *store.Store, name string) (place, bool) {
	if s := st.Named(name); s != nil {
		return place{s, valueSuffix}, true
	}
	for _, suffix := range stateSuffixes {
		base, hasSuffix := strings.CutSuffix(name, suffix)
		if !hasSuffix {
			continue
		}
		if s := st.Named(base); s != nil && !s.IsBuffer() {
			return place{s, suffix}, true
		}
	}
	return place{}, false
}
