package adam

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/kernel"
)

// A slot is all that an Optimizer holds for one parameter. In its tensor, Value
// and Grad are where the caller's slices were last seen, and each state buffer
// is nil until it is needed.
type slot struct {
	tensor
	source   Parameter
	group    *group
	steps    int64
	nameHash uint64
	name     string
	shape    []int
	ownCoefs *kernel.Coefs // for when its step count differs from its neighbour's
}

// bind reads the caller's slices anew, and reports whether either has moved.
func (s *slot) bind() (moved bool, err error) {
	value, grad := s.source.memory()
	if value.length != s.length {
		return false, errorf(ErrLength, "%q: value has %d elements, and had %d when it was added", s.name, value.length, s.length)
	}
	if grad.data != nil && grad.length != s.length {
		return false, errorf(ErrLength, "%q: grad has %d elements, value has %d", s.name, grad.length, s.length)
	}
	if value.data == s.Value && grad.data == s.Grad {
		return false, nil
	}
	s.Value, s.Grad = value.data, grad.data
	return true, nil
}

// A role is which of a parameter's tensors one is.
type role int

const (
	roleValue role = iota
	roleM
	roleV
	roleVMax
	roleMaster
	roleStep
)

// stateRoles are the buffers that an Optimizer allocates.
var stateRoles = [...]role{roleM, roleV, roleVMax, roleMaster}

// uses reports whether a step of s, as it is configured now, has a use for r.
func (s *slot) uses(r role) bool {
	return (r != roleVMax || s.group.source.AMSGrad) && (r != roleMaster || s.kernel.Master)
}

// lacksState reports whether a step would need a buffer that s does not have.
func (s *slot) lacksState() bool { return s.M == nil || s.VMax == nil && s.uses(roleVMax) }

// state returns where s keeps one of its buffers, and the buffer's type.
func (s *slot) state(r role) (*unsafe.Pointer, kernel.Type) {
	switch r {
	case roleM:
		return &s.M, s.kernel.Moments
	case roleV:
		return &s.V, s.kernel.Moments
	case roleVMax:
		return &s.VMax, s.kernel.Moments
	case roleMaster:
		return &s.Master, kernel.Float32
	default:
		return &s.Value, s.kernel.Value
	}
}
