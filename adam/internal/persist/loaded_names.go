package persist

import (
	"iter"
	"strings"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/store"
)

// This file follows what a pretrained model calls each parameter, through loads and checkpoints.
// A parameter that is saved into that model with another prefix would be added to it, and
// readers would go on using the untrained tensor.

// lostName stands in a checkpoint for a loaded name that is not known.
const lostName = ""

// loadedNames returns what a checkpoint records. A slot that no model has set has no entry.
func loadedNames(slots []*store.Slot) map[string]string {
	names := map[string]string{}
	for _, s := range slots {
		if s.LoadedName != "" {
			names[s.Name] = s.LoadedName
		} else if s.NameIsLost {
			names[s.Name] = lostName
		}
	}
	return names
}

// resumeLoadedName gives s the name that a checkpoint records for it. stamp is nil if another library wrote the file.
func resumeLoadedName(s *store.Slot, stamp *checkpoint.Stamp) {
	if stamp == nil || stamp.LoadedNames == nil {
		s.NameIsLost = s.LoadedName == ""
		return
	}
	name, found := stamp.LoadedNames[s.Name]
	if name != lostName {
		s.LoadedName = name
	}
	s.NameIsLost = found && s.LoadedName == ""
}

// noteLoadedName records that LoadWeights sets s from a tensor. One with s's own name may
// be from a file that the run itself has saved, so it replaces no name from before.
func noteLoadedName(s *store.Slot, t origin) {
	hasOurName := t.foundAs == s.Name
	if hasOurName && t.Shard.Stamp != nil {
		resumeLoadedName(s, t.Shard.Stamp)
	}
	if hasOurName && (s.LoadedName != "" || s.NameIsLost) {
		return
	}
	s.LoadedName = t.foundAs
	s.NameIsLost = false
}

// added yields the names that base lacks, and their slots.
func (sv *saving) added(names naming, base *checkpoint.Model) iter.Seq2[string, *store.Slot] {
	return func(yield func(string, *store.Slot) bool) {
		for _, name := range names.inOrder() {
			_, replaces := base.Find(name)
			if !replaces && !yield(name, sv.slots[names[name]]) {
				return
			}
		}
	}
}

// checkLoadedNames refuses to add a value beside the tensor that it was loaded from. If the
// names differ by more than a prefix, it is taken for a copy, such as a head that starts as the embedding.
func (sv *saving) checkLoadedNames(names naming, base *checkpoint.Model) error {
	for name, s := range sv.added(names, base) {
		t, found := base.Find(s.LoadedName)
		isCopied := s.LoadedName != "" && found && !names.has(t.Name) && !names.has(s.LoadedName)
		differsByPrefix := strings.HasSuffix(s.LoadedName, name) || strings.HasSuffix(name, s.LoadedName)
		if isCopied && differsByPrefix {
			return fault.Errorf(fault.ErrName, "%q was loaded from %q, which Base would keep beside it; set Rename to give it that name", name, s.LoadedName)
		}
	}
	return nil
}

// lostNameCheck returns a check of each tensor that is copied, for the values whose loaded name
// is lost. It takes a tensor for a value's origin if it is as long, and its name differs by a prefix.
func (sv *saving) lostNameCheck(names naming, base *checkpoint.Model) func(*checkpoint.Tensor) error {
	type key struct {
		name     string
		elements int64
	}
	// Each leads to the name that a value is written under.
	byName, byTail := map[key]string{}, map[key]string{}
	for name, s := range sv.added(names, base) {
		if !s.NameIsLost {
			continue
		}
		byName[key{name, int64(s.Len)}] = name
		for _, tail := range dottedParts(name) {
			byTail[key{tail, int64(s.Len)}] = name
		}
	}
	return func(t *checkpoint.Tensor) error {
		name, found := byTail[key{t.Name, t.Elements()}]
		for _, tail := range dottedParts(t.Name) {
			if !found {
				name, found = byName[key{tail, t.Elements()}]
			}
		}
		if !found {
			return nil
		}
		return fault.Errorf(fault.ErrName, "%q may have been loaded from %q, which Base would keep beside it, and its checkpoint does not tell; "+
			"set Rename to give it that name or, if it is new, load Base's tensor into a Buffer", name, t.Name)
	}
}

// dottedParts yields each way to cut a name into a prefix and a tail: at its start, and after each dot.
func dottedParts(name string) iter.Seq2[string, string] {
	return func(yield func(prefix, tail string) bool) {
		tail, hasDot := name, true
		for hasDot && yield(name[:len(name)-len(tail)], tail) {
			_, tail, hasDot = strings.Cut(tail, ".")
		}
	}
}
