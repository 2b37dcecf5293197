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

// Buffers below this size are cut from one slab for each role, so that many small
// parameters stream like one large one and lose nothing to the allocator's size
// classes. Larger ones have an allocation each, which goes when they do.
const slabbedBelow = 256 << 10

// room returns the bytes that one of s's state buffers takes.
func (s *slot) room(r rule.Role) int {
	return (max((s.hi-s.lo)*s.Kernel.Format(r).Size(), 1) + cacheLine - 1) &^ (cacheLine - 1)
}

// allocate gives the slots a new buffer for each that they want, with what the old one held, or zeros.
func (o *Optimizer) allocate(slots []*slot, want func(*slot, rule.Array) bool) {
	var slabbed [kernel.Roles]int
	for _, s := range slots {
		for _, b := range s.Kernel.State {
			if !want(s, b) {
				continue
			}
			if o.split.cut(s); s.room(b.Role) < slabbedBelow {
				slabbed[b.Role] += s.room(b.Role)
			}
		}
	}
	var slabs [kernel.Roles][]byte
	for r := range kernel.Roles {
		slabs[r], o.slabBytes = newBuffer[byte](slabbed[r], r), o.slabBytes+slabbed[r]
	}
	for _, s := range slots {
		for _, b := range s.Kernel.State {
			if !want(s, b) {
				continue
			}
			r, n := b.Role, s.room(b.Role)
			memory := slabs[r]
			if n < slabbedBelow {
				slabs[r] = memory[n:]
			} else if memory = newBuffer[byte](n, r); s.table != nil {
				preferHugePages(memory)
			}
			if s.Arrays[r] != nil {
				copy(memory, s.memory(r))
			}
			s.Arrays[r] = address(memory)
		}
	}
}

// prepareState gives each slot the zeroed buffers that it uses and lacks, and frees
// those that it no longer uses, as a checkpoint would lose them.
func (o *Optimizer) prepareState(slots []*slot) {
	for _, s := range slots {
		s.hasMoments, s.prepared = true, s.group.flags
		s.dropState(func(b rule.Array) bool { return !s.uses(b) })
	}
	o.allocate(slots, func(s *slot, b rule.Array) bool {
		return s.Arrays[b.Role] == nil && s.uses(b) && s.Kernel.Holds(b.Role)
	})
}

// compact moves the small buffers to new slabs, once a ninth of the old ones is unused.
func (o *Optimizer) compact() {
	inSlab := func(s *slot, b rule.Array) bool { return s.Arrays[b.Role] != nil && s.room(b.Role) < slabbedBelow }
	used := 0
	for _, s := range o.slots {
		for _, b := range s.Kernel.State {
			if inSlab(s, b) {
				used += s.room(b.Role)
			}
		}
	}
	if o.slabBytes-used > used/8 {
		o.slabBytes = 0
		o.allocate(o.slots, inSlab)
		for _, s := range o.slots {
			if s.table != nil {
				clear(s.table.spans[:cap(s.table.spans)]) // which point into the old ones
			}
		}
	}
}
