package adam

import (
	"cmp"
	"slices"
	"strings"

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
func (o *Optimizer) match(h *safetensors.Header, ours bool) (map[*safetensors.Tensor]place, error) {
	// The maps grow with the model, however many tensors the file has.
	room := min(len(h.Tensors), len(suffixes)*len(o.slots))
	found, places := make(map[place]*safetensors.Tensor, room), make(map[*safetensors.Tensor]place, room)
	var extra *safetensors.Tensor
	for _, t := range h.Tensors {
		switch at, ok := o.placeOf(t.Name); {
		case !ok:
			extra = cmp.Or(extra, t)
		case found[at] != nil:
			return nil, safetensors.Errorf("the header is corrupt: it has tensor %q twice", t.Name)
		default:
			found[at], places[t] = t, at
		}
	}
	for _, s := range o.slots {
		stepped := false
		for r := roleM; r <= roleStep; r++ {
			stepped = stepped || found[place{s, r}] != nil
		}
		for r, suffix := range suffixes {
			r, t := role(r), found[place{s, role(r)}]
			wanted := r == roleValue || stepped && s.uses(r)
			switch {
			case t != nil && !wanted:
				return nil, safetensors.Errorf("tensor %q is extra%s", t.Name, settingFor[r])
			case t != nil:
				if err := s.checkFit(t, r, ours); err != nil {
					return nil, err
				}
			case wanted && (ours || r != roleMaster):
				return nil, safetensors.Errorf("tensor %q is missing%s", s.name+suffix, settingFor[r])
			}
		}
	}
	if extra != nil {
		return nil, safetensors.Errorf("tensor %q is extra: no parameter has that name; add every parameter before loading", extra.Name)
	}
	return places, nil
}

// placeOf finds the place of a name. Add has made sure that there is at most one.
func (o *Optimizer) placeOf(name string) (place, bool) {
	for r, suffix := range suffixes {
		if base, ok := strings.CutSuffix(name, suffix); ok && o.byName[base] != nil {
			return place{o.byName[base], role(r)}, true
		}
	}
	return place{}, false
}

var settingFor = map[role]string{
	roleVMax:   "; set AMSGrad as it was when the file was saved",
	roleMaster: "; set NoMaster as it was when the file was saved",
}

func (s *slot) checkFit(t *safetensors.Tensor, r role, ours bool) error {
	if r == roleStep {
		if t.Elements() != 1 {
			return safetensors.Errorf("tensor %q has the shape %v; a step count is one number", t.Name, t.Shape)
		}
		return nil
	}
	// A tensor of one dimension may have been saved with no Shape, so it fits any.
	if shape := s.fileShape(); t.Elements() != int64(s.length) || s.shape != nil && len(t.Shape) != 1 && !slices.Equal(t.Shape, shape) {
		return safetensors.Errorf("tensor %q has the shape %v, and the parameter has %v", t.Name, t.Shape, shape)
	}
	_, want := s.state(r)
	switch {
	case t.DType == dtypes[want]:
	case r == roleValue || r == roleMaster:
		return safetensors.Errorf("tensor %q is %s, and the parameter needs %s", t.Name, t.DType, dtypes[want])
	case ours || t.DType != dtypes[s.kernel.Value] && t.DType != dtypes[s.kernel.Compute()]:
		return safetensors.Errorf("tensor %q is %s, and the optimizer's moments are %s; set Moments as it was when the file was saved", t.Name, t.DType, dtypes[want])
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
