package persist

import (
	"cmp"
	"slices"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// A matching pairs the tensors of a checkpoint with their places.
type matching struct {
	*checkpoint.File
	convert     bool
	found       map[place]*checkpoint.Tensor
	withMoments map[*store.Slot]bool // the file has more for them than weights
}

// isOurs is false of a file that another library has written.
func (m *matching) isOurs() bool { return m.Stamp != nil }

// has reports whether the file has one of s's arrays of state.
func (m *matching) has(s *store.Slot, a rule.Array) bool { return m.found[place{s, a.Suffix}] != nil }

// gives is has, but false of zeros that stand for a moment which no step has made yet.
func (m *matching) gives(s *store.Slot, a rule.Array) bool {
	isUnmade := m.isOurs() && m.Stamp.Unmade[s.Name] == a.Suffix
	return m.has(s, a) && !isUnmade
}

// match refuses a file that leaves a place empty or has a tensor with none. Our own
// files must match exactly. PyTorch's may lack a master copy, and have moments of
// another type.
func match(st *store.Store, file *checkpoint.File, convert bool) (*matching, error) {
	// The maps grow with the model, however many tensors the file has.
	size := min(len(file.Tensors), len(stateSuffixes)*len(st.Slots()))
	m := &matching{file, convert, make(map[place]*checkpoint.Tensor, size), map[*store.Slot]bool{}}
	var extra *checkpoint.Tensor
	for _, t := range file.Tensors {
		at, ok := placeOf(st, t.Name)
		if !ok {
			extra = cmp.Or(extra, t)
			continue
		}
		m.found[at] = t
		if at.suffix != valueSuffix && at.suffix != masterSuffix {
			m.withMoments[at.slot] = true
		}
	}
	for _, s := range st.Slots() {
		if err := m.check(s); err != nil {
			return nil, err
		}
	}
	if extra != nil {
		return nil, checkpoint.Errorf("tensor %q is extra: no parameter has that name; add every parameter before loading", extra.Name)
	}
	return m, nil
}

func (m *matching) check(s *store.Slot) error {
	if err := m.checkTensor(s, valueSuffix); err != nil {
		return err
	}
	if !m.withMoments[s] {
		return m.checkTensor(s, masterSuffix)
	}
	ours, theirs := s.Kernel.Rule.Name, m.ruleOf(s)
	if theirs != ours && m.isOurs() {
		return checkpoint.Errorf("the state of %q is of the rule %q, and the parameter was added under %q", s.Name, theirs, ours)
	}
	for _, suffix := range stateSuffixes {
		err := m.checkTensor(s, suffix)
		if err != nil && theirs != ours {
			return checkpoint.Errorf("%v; the file has the state of the rule %s, and the parameter was added under %s", err, theirs, ours)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ruleOf names the rule whose state the file has for s. If the file does not say,
// it is the rule that has the most of its arrays there and lacks none.
func (m *matching) ruleOf(s *store.Slot) string {
	if m.isOurs() {
		return cmp.Or(m.Stamp.Rules[s.Name], rule.Adam.Name)
	}
	name, most := s.Kernel.Rule.Name, 0
	for _, r := range rule.All {
		present, lacks := 0, false
		for _, a := range r.State {
			if m.has(s, a) {
				present++
			} else if a.UsedWith(0) {
				lacks = true
			}
		}
		if !lacks && present > most {
			name, most = r.Name, present
		}
	}
	return name
}

// A need is whether a file is to have some tensor.
type need int

const (
	refused need = iota
	optional
	required
)

// need returns what s asks of the tensor with a suffix, and the array that it would fill.
func (m *matching) need(s *store.Slot, suffix string) (need, rule.Array) {
	switch suffix {
	case valueSuffix:
		return required, rule.Array{Role: rule.Value}
	case stepSuffix:
		if s.Kernel.Rule.Uncounted && !m.isOurs() {
			return optional, rule.Array{}
		}
		return required, rule.Array{}
	case masterSuffix:
		return m.needOfMaster(s), kernel.MasterArray
	}
	a, found := withSuffix(s.Kernel.State, suffix)
	switch {
	case !found || !s.HasRoomFor(a):
		return refused, a
	case s.Uses(a):
		return required, a
	}
	return optional, a // its option is off, and may be turned on again
}

func (m *matching) needOfMaster(s *store.Slot) need {
	savedAs16Bits := m.found[place{s, valueSuffix}].DType.Size() == 2
	switch {
	case m.convert && savedAs16Bits:
		return optional
	case !s.Kernel.Master:
		return refused
	case m.isOurs() && m.withMoments[s] && !m.convert:
		return required
	}
	return optional
}

// checkTensor checks that the file has the tensor with a suffix if s needs it, and only then.
func (m *matching) checkTensor(s *store.Slot, suffix string) error {
	t := m.found[place{s, suffix}]
	need, array := m.need(s, suffix)
	switch {
	case t == nil && need == required:
		return checkpoint.Errorf("tensor %q is missing%s", s.Name+suffix, adviceOn(s, array))
	case t == nil:
		return nil
	case need == refused:
		return checkpoint.Errorf("tensor %q is extra%s", t.Name, adviceOn(s, array))
	case suffix == stepSuffix:
		return checkCount(t)
	}
	return m.checkFit(s, t, array.Role)
}

// adviceOn tells what to do about an optional array that only one of the file and s has.
func adviceOn(s *store.Slot, a rule.Array) string {
	switch {
	case a.Option == "":
		return ""
	case !s.HasRoomFor(a):
		return "; Packed moments have no room for " + a.Option
	}
	return "; set " + a.Option + " as it was when the file was saved"
}

func checkCount(t *checkpoint.Tensor) error {
	f, known := checkpoint.FormatOf(t)
	if !known || !f.Loads() || t.Elements() != 1 {
		return checkpoint.Errorf("tensor %q is %s of the shape %v; a step count is one number", t.Name, t.DType, t.Shape)
	}
	return nil
}

func (m *matching) checkFit(s *store.Slot, t *checkpoint.Tensor, r rule.Role) error {
	// A tensor of one dimension may have been saved with no Shape, so it fits any.
	shapesMatter := s.Shape != nil && len(t.Shape) != 1
	if t.Elements() != int64(s.Len) || shapesMatter && !slices.Equal(t.Shape, s.FileShape()) {
		return checkpoint.Errorf("tensor %q has the shape %v, and the parameter has %v", t.Name, t.Shape, s.FileShape())
	}
	got, known := checkpoint.FormatOf(t)
	want := s.Kernel.Format(r).Plain()
	lacksScales := t.DType.IsNarrowFloat()
	convertible := known && got.IsFloat() && want.IsFloat() && !lacksScales && r != kernel.Master
	// PyTorch keeps moments in the type of the value, or of a master copy.
	isPyTorchMoment := !m.isOurs() && (got == s.Kernel.Value || got == s.Kernel.Compute())
	switch {
	case known && got == want || convertible && m.convert:
		return nil
	case !convertible:
		return checkpoint.Errorf("tensor %q is %s, and the parameter needs %s", t.Name, t.DType, want.DType())
	case r == rule.Value:
		return checkpoint.Errorf("tensor %q is %s, and the parameter needs %s; Load takes it with Convert", t.Name, t.DType, want.DType())
	case !isPyTorchMoment:
		return checkpoint.Errorf("tensor %q is %s, and the optimizer's moments are %s; set Moments as it was when the file was saved, or Load it with Convert",
			t.Name, t.DType, want.DType())
	}
	return nil
}
