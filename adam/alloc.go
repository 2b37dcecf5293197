package adam

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

const cacheLine = 64

// newBuffer returns n zeros, starting at a place in a page that depends on the role.
//
// Large allocations start on a page, often a power of two apart. Elements with
// one index would then compete for one cache set and, on AMD's cores, for one
// entry of the way predictor, which halves the speed of a step.
func newBuffer[T any](n int, r rule.Role) []T {
	const large, stagger = 32 << 10, 13 * cacheLine
	size, skip := int(unsafe.Sizeof(*new(T))), 0
	if n >= large/size {
		skip = int(r-rule.Value) * stagger / size
	}
	return make([]T, skip+n)[skip:]
}

// prepareState gives each slot the zeroed buffers that it uses and lacks, and frees
// those that it no longer uses, as a checkpoint would lose them.
//
// Each role's buffers are cut from one allocation, so that many small parameters
// stream like one large one and lose nothing to the allocator's size classes.
func prepareState(slots []*slot) {
	lacking := func(s *slot, b rule.Buffer) (bytes int) {
		if s.Buffers[b.Role] != nil || !s.uses(b) {
			return 0
		}
		return (max(s.Len*s.Kernel.Format(b.Role).Size(), 1) + cacheLine - 1) &^ (cacheLine - 1)
	}
	var totals [kernel.Roles]int
	for _, s := range slots {
		s.hasState, s.prepared = true, s.group.flags
		s.dropState(func(b rule.Buffer) bool { return !s.uses(b) })
		for _, b := range s.Kernel.State {
			totals[b.Role] += lacking(s, b)
		}
	}
	var slabs [kernel.Roles][]byte
	for r := range kernel.Roles {
		slabs[r] = newBuffer[byte](totals[r], r)
	}
	for _, s := range slots {
		for _, b := range s.Kernel.State {
			if n := lacking(s, b); n > 0 {
				s.Buffers[b.Role], slabs[b.Role] = address(slabs[b.Role]), slabs[b.Role][n:]
			}
		}
	}
}
