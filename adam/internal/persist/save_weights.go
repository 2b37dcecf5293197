package persist

import (
	"cmp"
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
			if base, err = checkpoint.OpenModel(checkpoint.Local{}, basePath); err != nil {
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
	names.keepTies(base)
	if err := sv.checkCopies(names, base); err != nil {
		return err
	}
	for _, name := range names.inOrder() {
		if err := sv.addValue(name, names[name], base); err != nil {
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

// checkCopies refuses to copy a tensor of base that would quietly undo the training of one of ours.
func (sv *saving) checkCopies(names naming, base *checkpoint.Model) error {
	if err := sv.checkLoadedNames(names, base); err != nil {
		return err
	}
	checkLostNames := sv.lostNameCheck(names, base)
	checkQuantized := sv.quantizedCheck(names, base)
	for t := range base.All {
		if !names.keeps(t) {
			continue
		}
		if err := cmp.Or(checkLostNames(t.Tensor), checkQuantized(t.Tensor)); err != nil {
			return err
		}
	}
	return nil
}

func (sv *saving) addValue(name string, index int, base *checkpoint.Model) error {
	s := sv.slots[index]
	shape := s.FileShape()
	if t, found := base.Find(name); found {
		var err error
		if shape, err = shapeInPlaceOf(s, t); err != nil {
			return err
		}
	}
	return sv.addArray(index, name, rule.Value, shape)
}

// shapeInPlaceOf returns the shape that s is written with where it replaces t.
func shapeInPlaceOf(s *store.Slot, t checkpoint.Located) ([]int64, error) {
	shape := s.FileShape()
	if t.Elements() != int64(s.Len) { // it has grown or shrunk
		isFlat := s.Shape == nil && s.LoadedShape == nil
		if isFlat && len(t.Shape) > 1 { // PyTorch would refuse the file
			return nil, fault.Errorf(fault.ErrLength, "%q has %d elements, and Base's %q has the shape %v; give it a Shape", s.Name, s.Len, t.Name, t.Shape)
		}
		return shape, nil
	}
	bothHaveRows := len(shape) > 1 && len(t.Shape) > 1
	mayHaveHadNoShape := len(t.Shape) == 1 && t.Shard.Stamp != nil
	switch {
	case s.Shape == nil && !bothHaveRows:
		return t.Shape, nil
	case slices.Equal(shape, t.Shape) || mayHaveHadNoShape:
		return shape, nil
	}
	return nil, fault.Errorf(fault.ErrLength, "%q has the shape %v, and Base's %q has %v; transpose or reshape it back, into a Buffer of that shape",
		s.Name, shape, t.Name, t.Shape)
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
