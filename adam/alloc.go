package adam

import "unsafe"

// A role is which of a parameter's state buffers one is.
type role int

const (
	roleM role = iota + 1
	roleV
	roleVMax
	roleMaster
)

var roles = [...]role{roleM, roleV, roleVMax, roleMaster}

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

// allocateState gives each slot the zeroed buffers that it lacks: both moments,
// the master copy if its layout has one, and VMax where wantsVMax says so.
//
// Each role's buffers are cut from one allocation, so that many small parameters
// stream like one large one and lose nothing to the allocator's size classes.
func allocateState(slots []*slot, wantsVMax func(*slot) bool) {
	for _, r := range roles {
		lacking := func(s *slot) (bytes int) {
			field, t := s.state(r)
			if *field != nil || r == roleVMax && !wantsVMax(s) || r == roleMaster && !s.kernel.Master {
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
