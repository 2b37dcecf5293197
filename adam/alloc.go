package adam

import "unsafe"

const cacheLine = 64

// newBuffer returns n zeros, starting at a place in a page that depends on the role.
//
// Large allocations start on a page, often a power of two apart. Elements with
// one index would then compete for one cache set and, on AMD's cores, for one
// entry of the way predictor, which halves the speed of a step.
func newBuffer[T any](n int, r role) []T {
	const large, stagger = 32 << 10, 13 * cacheLine
	size, skip := int(unsafe.Sizeof(*new(T))), 0
	if n >= large/size {
		skip = int(r) * stagger / size
	}
	return make([]T, skip+n)[skip:]
}

// allocateState gives each slot the zeroed buffers that it uses and lacks.
//
// Each role's buffers are cut from one allocation, so that many small parameters
// stream like one large one and lose nothing to the allocator's size classes.
func allocateState(slots []*slot) {
	for _, r := range stateRoles {
		lacking := func(s *slot) (bytes int) {
			field, t := s.state(r)
			if *field != nil || !s.uses(r) {
				return 0
			}
			return (max(s.length*t.Size(), 1) + cacheLine - 1) &^ (cacheLine - 1)
		}
		total := 0
		for _, s := range slots {
			total += lacking(s)
		}
		slab := newBuffer[byte](total, r)
		for _, s := range slots {
			if n := lacking(s); n > 0 {
				field, _ := s.state(r)
				*field, slab = address(slab), slab[n:]
			}
		}
	}
}
