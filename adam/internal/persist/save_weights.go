package persist

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// SaveWeights replaces the file at path with the values, and with all else that the model at
// basePath has, if that is not empty. rename, which may be nil, gives each value its name in
// the file, or "" to leave it out.
func (f Files) SaveWeights(path string, rename func(string) string, basePath string) error {
	return f.save(func(sv *saving) (err error) {
		base := new(checkpoint.Model)
		if basePath != "" {
			if base, err = checkpoint.SkimModel(checkpoint.Local{}, basePath); err != nil {
				return err
			}
			defer base.Close()
		}
		return fault.InFile("saving", path, sv.saveWeights(path, rename, base))
	})
}

// A naming has the index of the slot that is written under each of a file's names.
type naming map[string]int

func (n naming) has(name string) bool {
	_, found := n[name]
	return found
}

func (sv *saving) saveWeights(path string, rename func(string) string, base *checkpoint.Model) error {
	if base.NeedsInPlace(path) {
		return fault.Errorf(fault.ErrConfig, "it is a shard or the index of Base, which a whole model there would break; save as model.safetensors")
	}
	names, err := sv.name(rename)
	if err != nil {
		return err
	}
	if err := base.List(sv.bearsOnOurs(names, base)); err != nil {
		return err
	}
	names.keepTies(base)
	for _, name := range names.inOrder() {
		if err := sv.addValue(name, names, base); err != nil {
			return err
		}
	}
	sv.Copy(base, names.keeps)
	if err := sv.Seal(metaFrom(base, names), nil); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		defer base.Close() // Windows replaces no file that is open
		if err := sv.write(w); err != nil {
			return err
		}
		return base.Verify()
	})
}

func (sv *saving) name(rename func(string) string) (naming, error) {
	names := make(naming, len(sv.slots))
	for i, s := range sv.slots {
		name := s.Name
		if rename != nil {
			name = rename(name)
		}
		if name == "" {
			continue
		}
		if other, taken := names[name]; taken {
			return nil, fault.Errorf(fault.ErrName, "%q and %q are both renamed to %q", sv.slots[other].Name, s.Name, name)
		}
		if err := checkStorable(name); err != nil {
			return nil, fault.About(name, err)
		}
		names[name] = i
	}
	return names, nil
}

// scaleSuffixes make the names of an 8-bit weight's scales.
var scaleSuffixes = [...]string{"_scale", "_scale_inv"}

// bearsOnOurs returns a test for the only tensors of base that a save looks up: those that ours
// replace, are tied to or were loaded from, and their scales.
func (sv *saving) bearsOnOurs(names naming, base *checkpoint.Model) func(name string) bool {
	related := make(map[string]bool, len(names))
	for name, index := range names {
		related[name] = true
		related[base.Meta[name]] = true
		related[sv.slots[index].LoadedName] = true
	}
	return func(name string) bool {
		return related[name] || slices.ContainsFunc(scaleSuffixes[:], func(suffix string) bool {
			return related[strings.TrimSuffix(name, suffix)]
		})
	}
}

// inOrder returns the names in the order of their slots.
func (n naming) inOrder() []string {
	names := slices.AppendSeq(make([]string, 0, len(n)), maps.Keys(n))
	slices.SortFunc(names, func(a, b string) int { return n[a] - n[b] })
	return names
}

// keepTies gives a tied weight the name that base stores it under, unless that is taken.
func (n naming) keepTies(base *checkpoint.Model) {
	for _, name := range n.inOrder() {
		if t, found := base.Find(name); found && !n.has(t.Name) {
			n[t.Name] = n[name]
			delete(n, name)
		}
	}
}

func (sv *saving) addValue(name string, names naming, base *checkpoint.Model) error {
	s := sv.slots[names[name]]
	if err := checkNoneHides(s, name, names, base); err != nil {
		return err
	}
	shape := s.FileShape()
	switch t, found := base.Find(name); {
	case !found || s.Shape != nil:
	case t.Elements() == int64(s.Len):
		shape = t.Shape
	case len(t.Shape) > 1 && s.LoadedShape == nil: // flat, it would make a file that PyTorch refuses
		return fault.Errorf(fault.ErrLength, "%q has %d elements, and Base's %q has the shape %v; give it a Shape", s.Name, s.Len, name, t.Shape)
	}
	return sv.addArray(names[name], name, rule.Value, shape)
}

// checkNoneHides refuses to copy a tensor of base that would quietly undo the training of s:
// its old value under the name that it was loaded from, or the scale of its 8-bit form.
func checkNoneHides(s *store.Slot, name string, names naming, base *checkpoint.Model) error {
	isCopied := func(name string) bool { return base.Tensors[name].Tensor != nil && !names.has(name) }
	t, found := base.Find(name)
	differsByPrefix := strings.HasSuffix(s.LoadedName, name) || strings.HasSuffix(name, s.LoadedName)
	if !found && differsByPrefix && isCopied(s.LoadedName) {
		return fault.Errorf(fault.ErrName, "%q was loaded from %q, which Base would keep beside it; set Rename to give it that name", name, s.LoadedName)
	}
	if !found || !t.DType.IsNarrowFloat() {
		return nil
	}
	for _, suffix := range scaleSuffixes {
		if scale := name + suffix; isCopied(scale) {
			return fault.Errorf(fault.ErrConfig, "%q replaces a tensor of %s, whose scale %q would be applied to it; add a Buffer of ones with that name", name, t.DType, scale)
		}
	}
	return nil
}

// keeps reports whether a tensor of the base is copied. A checkpoint's master copy goes with its value.
func (n naming) keeps(t checkpoint.Located) bool {
	owner, isMaster := strings.CutSuffix(t.Name, masterSuffix)
	isOldMaster := isMaster && t.Shard.Stamp != nil && n.has(owner)
	return !n.has(t.Name) && !isOldMaster
}

// metaFrom returns the metadata of a file of weights: that of base, which records its tied
// names, less base's checksums and the names that now have a tensor of their own.
func metaFrom(base *checkpoint.Model, names naming) map[string]string {
	meta := map[string]string{}
	maps.Copy(meta, base.Meta)
	maps.DeleteFunc(meta, func(key, _ string) bool { return names.has(key) || checkpoint.IsReserved(key) })
	meta["format"] = "pt" // transformers asks for it
	return meta
}
