package adam

import (
	"cmp"
	"slices"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A matching pairs the tensors of a file with their places.
type matching struct {
	stamp       *checkpoint.Stamp
	convert     bool
	found       map[place]*checkpoint.Tensor
	withMoments map[*slot]bool
}

// match refuses a file that leaves a place empty or has a tensor with none. Our own
// files must match exactly. PyTorch's may lack a master copy, and have moments of
// another type.
func (o *Optimizer) match(file *checkpoint.File, opts LoadOptions) (matching, error) {
	// The maps grow with the model, however many tensors the file has.
	room := min(len(file.Tensors), len(suffixes)*len(o.slots))
	m := matching{file.Stamp, opts.Convert, make(map[place]*checkpoint.Tensor, room), map[*slot]bool{}}
	var extra *checkpoint.Tensor
	for _, t := range file.Tensors {
		at, ok := o.placeOf(t.Name)
		if !ok {
			extra = cmp.Or(extra, t)
			continue
		}
		m.found[at] = t
		if at.suffix != "" && at.suffix != kernel.MasterArray.Suffix {
			m.withMoments[at.slot] = true
		}
	}
	for _, s := range o.slots {
		if err := m.check(s); err != nil {
			return m, err
		}
	}
	if extra != nil {
		return m, checkpoint.Errorf("tensor %q is extra: no parameter has that name; add every parameter before loading", extra.Name)
	}
	return m, nil
}

func (m *matching) check(s *slot) error {
	if err := m.checkTensor(s, ""); err != nil {
		return err
	}
	if !m.withMoments[s] {
		return m.checkTensor(s, kernel.MasterArray.Suffix)
	}
	advice := ""
	if theirs := m.ruleOf(s); theirs != s.Kernel.Rule.Name && m.stamp != nil {
		return checkpoint.Errorf("the state of %q is of the rule %q, and the parameter was added under %q", s.name, theirs, s.Kernel.Rule.Name)
	} else if theirs != s.Kernel.Rule.Name {
		advice = "; the file has the state of the rule " + theirs + ", and the parameter was added under " + s.Kernel.Rule.Name
	}
	for _, suffix := range suffixes {
		if err := m.checkTensor(s, suffix); err != nil {
			return checkpoint.Errorf("%v%s", err, advice)
		}
	}
	return nil
}

// ruleOf names the rule whose state the file has for s. A file that does not say is
// judged by its suffixes.
func (m *matching) ruleOf(s *slot) string {
	if m.stamp != nil {
		return cmp.Or(m.stamp.Rules[s.name], rule.Adam.Name)
	}
	name, buffers := s.Kernel.Rule.Name, 0
	for _, r := range rule.All {
		lacks := slices.ContainsFunc(r.State, func(b rule.Array) bool { return b.UsedWith(0) && m.found[place{s, b.Suffix}] == nil })
		if !lacks && len(r.State) > buffers {
			name, buffers = r.Name, len(r.State)
		}
	}
	return name
}

// checkTensor checks that the file has the tensor with a suffix if s needs it, and only then.
func (m *matching) checkTensor(s *slot, suffix string) error {
	t := m.found[place{s, suffix}]
	b, used := s.buffer(suffix)
	used, optional := used && s.uses(b), false
	switch suffix {
	case stepSuffix:
		used, optional = true, s.Kernel.Rule.Uncounted && m.stamp == nil
	case kernel.MasterArray.Suffix:
		b, used, optional = kernel.MasterArray, used || m.convert && m.found[place{s, ""}].DType.Size() == 2, m.stamp == nil || m.convert || !m.withMoments[s]
	}
	advice := ""
	if b.Flag != 0 && !s.Kernel.Holds(b.Role) {
		advice = "; Packed moments have no room for " + b.Option
	} else if b.Option != "" {
		advice = "; set " + b.Option + " as it was when the file was saved"
	}
	switch {
	case t == nil && used && !optional:
		return checkpoint.Errorf("tensor %q is missing%s", s.name+suffix, advice)
	case t == nil:
		return nil
	case !used:
		return checkpoint.Errorf("tensor %q is extra%s", t.Name, advice)
	case suffix != stepSuffix:
		return m.checkFit(s, t, b.Role)
	}
	if f, ok := formatIn(t); !ok || !f.Loads() || t.Elements() != 1 {
		return checkpoint.Errorf("tensor %q is %s of the shape %v; a step count is one number", t.Name, t.DType, t.Shape)
	}
	return nil
}

func (m *matching) checkFit(s *slot, t *checkpoint.Tensor, r rule.Role) error {
	// A tensor of one dimension may have been saved with no Shape, so it fits any.
	if shape := s.fileShape(); t.Elements() != int64(s.Len) || s.shape != nil && len(t.Shape) != 1 && !slices.Equal(t.Shape, shape) {
		return checkpoint.Errorf("tensor %q has the shape %v, and the parameter has %v", t.Name, t.Shape, shape)
	}
	got, known := formatIn(t)
	want := s.Kernel.Format(r).Plain()
	converts := known && got.IsFloat() && want.IsFloat() && r != kernel.Master
	switch {
	case known && got == want || converts && m.convert:
	case !converts:
		return checkpoint.Errorf("tensor %q is %s, and the parameter needs %s", t.Name, t.DType, want.DType())
	case r == rule.Value:
		return checkpoint.Errorf("tensor %q is %s, and the parameter needs %s; Load takes it with Convert", t.Name, t.DType, want.DType())
	case m.stamp != nil || got != s.Kernel.Value && got != s.Kernel.Compute():
		return checkpoint.Errorf("tensor %q is %s, and the optimizer's moments are %s; set Moments as it was when the file was saved, or Load it with Convert",
			t.Name, t.DType, want.DType())
	}
	return nil
}
