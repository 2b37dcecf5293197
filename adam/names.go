package adam

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A checkpoint has a parameter's state under its name and a suffix.
const stepSuffix = ".step"

// suffixes lists those of every rule.
var suffixes = func() (all []string) {
	for _, r := range rule.All {
		for _, b := range r.State {
			if !slices.Contains(all, b.Suffix) {
				all = append(all, b.Suffix)
			}
		}
	}
	return append(all, kernel.MasterArray.Suffix, stepSuffix)
}()

// reserves reports whether a parameter under r may need a suffix.
func reserves(r *rule.Rule, suffix string) bool {
	return r != rule.None && (suffix == stepSuffix || suffix == kernel.MasterArray.Suffix) ||
		slices.ContainsFunc(r.State, func(b rule.Array) bool { return b.Suffix == suffix })
}

// buffer returns the buffer of s that has a suffix, which is empty for the value.
func (s *slot) buffer(suffix string) (rule.Array, bool) {
	if i := slices.IndexFunc(s.Kernel.State, func(b rule.Array) bool { return b.Suffix == suffix }); i >= 0 {
		return s.Kernel.State[i], true
	}
	return rule.Array{Role: rule.Value}, suffix == ""
}

// validateName refuses a name that would not be distinct in a checkpoint.
func validateName(name string, r *rule.Rule, taken map[string]*slot) error {
	switch {
	case taken[name] != nil:
		return errorf(ErrName, "the name is taken; give each parameter its own")
	case name == checkpoint.ReservedName:
		return errorf(ErrName, "checkpoints reserve this name; choose another")
	case !utf8.ValidString(name):
		return errorf(ErrName, "the name is not UTF-8, which checkpoints need")
	}
	for _, suffix := range suffixes {
		if base, ok := strings.CutSuffix(name, suffix); ok && taken[base] != nil && reserves(taken[base].Kernel.Rule, suffix) {
			return errorf(ErrName, "checkpoints use this name for the state of %q; rename one of them", base)
		}
		if reserves(r, suffix) && taken[name+suffix] != nil {
			return errorf(ErrName, "checkpoints would store its state as %q, which is a parameter; rename one of them", name+suffix)
		}
	}
	return nil
}

// A place is where a tensor of a file belongs in an optimizer.
type place struct {
	slot   *slot
	suffix string
}

// placeOf finds the place of a name, under any rule. A parameter's own name comes first.
func (o *Optimizer) placeOf(name string) (place, bool) {
	if s := o.byName[name]; s != nil {
		return place{s, ""}, true
	}
	for _, suffix := range suffixes {
		if base, ok := strings.CutSuffix(name, suffix); ok && o.byName[base] != nil && !o.byName[base].isBuffer() {
			return place{o.byName[base], suffix}, true
		}
	}
	return place{}, false
}
