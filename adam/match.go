package adam

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A place is where a tensor of a file belongs in an optimizer.
type place struct {
	slot *slot
	role role
}

// match gives each tensor of a file its place, and refuses a file that leaves a
// place empty or has a tensor with none. Our own files must match exactly.
// PyTorch's may lack a master copy, and have moments of another type.
func match(slots []*slot, h *safetensors.Header, ours bool) (map[*safetensors.Tensor]place, error) {
	byName := make(map[string]*safetensors.Tensor, len(h.Tensors))
	for _, t := range h.Tensors {
		byName[t.Name] = t
	}
	places := make(map[*safetensors.Tensor]place, len(h.Tensors))
	for _, s := range slots {
		stepped := slices.ContainsFunc(suffixes[roleM:], func(suffix string) bool { return byName[s.name+suffix] != nil })
		for r, suffix := range suffixes {
			r, t := role(r), byName[s.name+suffix]
			wanted := r == roleValue || stepped && s.uses(r)
			switch {
			case t != nil && !wanted:
				return nil, refusal("tensor %q is extra%s", t.Name, settingFor[r])
			case t != nil:
				if err := s.checkFit(t, r, ours); err != nil {
					return nil, err
				}
				places[t] = place{s, r}
			case wanted && (ours || r != roleMaster):
				return nil, refusal("tensor %q is missing%s", s.name+suffix, settingFor[r])
			}
		}
	}
	for _, t := range h.Tensors {
		if _, ok := places[t]; !ok {
			return nil, refusal("tensor %q is extra: no parameter has that name; add every parameter before loading", t.Name)
		}
	}
	return places, nil
}

var settingFor = map[role]string{
	roleVMax:   "; set AMSGrad as it was when the file was saved",
	roleMaster: "; set NoMaster as it was when the file was saved",
}

func (s *slot) checkFit(t *safetensors.Tensor, r role, ours bool) error {
	if r == roleStep {
		if t.Elements() != 1 {
			return refusal("tensor %q has the shape %v; a step count is one number", t.Name, t.Shape)
		}
		return nil
	}
	// A tensor of one dimension may have been saved with no Shape, so it fits any.
	if shape := s.fileShape(); t.Elements() != int64(s.length) || s.shape != nil && len(t.Shape) != 1 && !slices.Equal(t.Shape, shape) {
		return refusal("tensor %q has the shape %v, and the parameter has %v", t.Name, t.Shape, shape)
	}
	_, want := s.state(r)
	switch {
	case t.DType == dtypes[want]:
	case r == roleValue || r == roleMaster:
		return refusal("tensor %q is %s, and the parameter needs %s", t.Name, t.DType, dtypes[want])
	case ours || t.DType != dtypes[s.kernel.Value] && t.DType != dtypes[s.kernel.Compute()]:
		return refusal("tensor %q is %s, and the optimizer's moments are %s; set Moments as it was when the file was saved", t.Name, t.DType, dtypes[want])
	}
	return nil
}

func (s *slot) fileShape() []int64 {
	if s.shape == nil {
		return []int64{int64(s.length)}
	}
	shape := make([]int64, len(s.shape))
	for i, d := range s.shape {
		shape[i] = int64(d)
	}
	return shape
}
