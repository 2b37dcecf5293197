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

// lacksState reports whether a step would need a buffer that s does not have.
func (s *slot) lacksState() bool {
	return s.M == nil || s.VMax == nil && s.group.cfg.AMSGrad
}

// allocateState gives each slot the zeroed buffers that it lacks: both moments,
// the master copy if its layout has one, and VMax where wantsVMax says so.
func allocateState(slots []*slot, wantsVMax func(*slot) bool) {
	moments := func(s *slot) kernel.Type { return s.kernel.Moments }
	allocateSlab(slots, func(s *slot) (*unsafe.Pointer, kernel.Type, bool) { return &s.M, moments(s), true })
	allocateSlab(slots, func(s *slot) (*unsafe.Pointer, kernel.Type, bool) { return &s.V, moments(s), true })
	allocateSlab(slots, func(s *slot) (*unsafe.Pointer, kernel.Type, bool) { return &s.VMax, moments(s), wantsVMax(s) })
	allocateSlab(slots, func(s *slot) (*unsafe.Pointer, kernel.Type, bool) { return &s.Master, kernel.Float32, s.kernel.Master })
}

// allocateSlab cuts one kind of buffer for all slots from a single allocation,
// on cache lines, so that many small parameters stream like one large one and
// lose nothing to the allocator's size classes.
func allocateSlab(slots []*slot, which func(*slot) (field *unsafe.Pointer, t kernel.Type, wanted bool)) {
	const cacheLine = 64
	size := func(s *slot) int {
		if field, t, wanted := which(s); wanted && *field == nil {
			return (max(s.length*t.Size(), 1) + cacheLine - 1) &^ (cacheLine - 1)
		}
		return 0
	}
	total := 0
	for _, s := range slots {
		total += size(s)
	}
	slab := make([]byte, total)
	for _, s := range slots {
		if n := size(s); n > 0 {
			field, _, _ := which(s)
			*field, slab = address(slab), slab[n:]
		}
	}
}
