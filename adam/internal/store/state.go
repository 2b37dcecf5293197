package store

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// CacheLine is the bytes that arrays are aligned and padded to.
const CacheLine = 64

// NewArray returns n zeros, starting at a place that depends on the role.
//
// Large allocations start on a page, often a power of two apart. Elements with
// one index would then compete for one cache set and, on AMD's cores, for one
// entry of the way predictor, which halves the speed of a step. Another place in the
// page cures the first. The predictor hashes the page's number, so where an array
// is large enough to spare them, it skips pages too.
func NewArray[T any](n int, r rule.Role) []T {
	const large, huge, page = 32 << 10, 16 << 20, 4 << 10
	size := int(unsafe.Sizeof(*new(T)))
	stagger := 0
	if n >= large/size {
		stagger += 13 * CacheLine
	}
	if n >= huge/size {
		stagger += 4 * page
	}
	skip := int(r-rule.Value) * stagger / size
	return make([]T, skip+n)[skip:]
}

// Arrays below this size are cut from one slab for each role, so that many small
// parameters stream like one large one and lose nothing to the allocator's size
// classes. Larger ones have an allocation each, which goes when they do.
const slabbedBelow = 256 << 10

// arrayBytes returns what one of s's arrays of state takes.
func (s *Slot) arrayBytes(r rule.Role) int {
	bytes := max((s.heldHi-s.heldLo)*s.Kernel.Format(r).Size(), 1)
	return (bytes + CacheLine - 1) &^ (CacheLine - 1)
}

func (s *Slot) fitsSlab(r rule.Role) bool { return s.arrayBytes(r) < slabbedBelow }

// A choice picks among the arrays of a slot's state.
type choice func(*Slot, rule.Array) bool

func everyArray(*Slot, rule.Array) bool { return true }

// each calls do for every array that is picked, of those that the store would own.
func (picks choice) each(slots []*Slot, do func(*Slot, rule.Role)) {
	for _, s := range slots {
		for _, a := range s.Kernel.State {
			if s.callerState == nil && picks(s, a) {
				do(s, a.Role)
			}
		}
	}
}

// allocate gives the arrays that are picked new memory, with what the old held, or zeros.
func (st *Store) allocate(slots []*Slot, picks choice) {
	var slabBytes [kernel.Roles]int
	picks.each(slots, func(s *Slot, r rule.Role) {
		if s.fitsSlab(r) {
			slabBytes[r] += s.arrayBytes(r)
		}
	})
	var slabs [kernel.Roles][]byte
	for r := range kernel.Roles {
		slabs[r] = NewArray[byte](slabBytes[r], r)
		st.slabBytes += slabBytes[r]
		st.slabBytesInUse += slabBytes[r]
	}
	picks.each(slots, func(s *Slot, r rule.Role) {
		memory := slabs[r]
		if s.fitsSlab(r) {
			slabs[r] = memory[s.arrayBytes(r):]
		} else {
			memory = NewArray[byte](s.arrayBytes(r), r)
		}
		if s.table != nil && !s.fitsSlab(r) {
			preferHugePages(memory)
		}
		copy(memory, s.Bytes(r, s.heldLo, s.heldHi-s.heldLo))
		s.setArray(r, Address(memory))
	})
}

func (s *Slot) setArray(r rule.Role, data unsafe.Pointer) {
	s.Arrays[r] = data
	if s.table != nil {
		s.table.forgetSpans()
	}
}

// dropState frees the arrays that are picked.
func (st *Store) dropState(s *Slot, picks choice) {
	picks.each([]*Slot{s}, func(s *Slot, r rule.Role) {
		if s.Arrays[r] != nil && s.fitsSlab(r) {
			st.slabBytesInUse -= s.arrayBytes(r)
		}
		s.setArray(r, nil)
	})
}

// IsPrepared reports whether s has all the state that a step with the given options uses.
func (s *Slot) IsPrepared(options rule.Flags) bool {
	return s.HasMoments && s.preparedFor == options || s.callerState != nil
}

// Prepare gives each slot the zeroed arrays that it uses and lacks. A moment whose option is off stays as it is.
func (st *Store) Prepare(slots []*Slot) { st.prepare(slots, (*Slot).needsMemory) }

// PrepareToReplace is Prepare for state that is about to be overwritten. Of the moments whose option is
// off, or that start as a copy of the gradient, it makes those that are given, and frees the rest.
func (st *Store) PrepareToReplace(slots []*Slot, isGiven func(*Slot, rule.Array) bool) {
	isWanted := func(s *Slot, a rule.Array) bool {
		return s.needsMemory(a) && !a.StartsAsGrad || a.Flag != 0 && isGiven(s, a)
	}
	for _, s := range slots {
		st.dropState(s, func(s *Slot, a rule.Array) bool { return !isWanted(s, a) })
	}
	st.prepare(slots, isWanted)
}

func (st *Store) prepare(slots []*Slot, isWanted choice) {
	for _, s := range slots {
		s.HasMoments = true
		s.preparedFor = s.Group.Flags()
		for _, a := range s.Kernel.State {
			if !isWanted(s, a) {
				s.preparedFor &^= a.Flag
			}
		}
	}
	st.allocate(slots, func(s *Slot, a rule.Array) bool { return s.Arrays[a.Role] == nil && isWanted(s, a) })
}

// DropMoments makes s as it was before its first step, but for its master copy.
func (st *Store) DropMoments(s *Slot) {
	s.Steps = 0
	s.HasMoments = false
	st.dropState(s, func(_ *Slot, a rule.Array) bool { return a.Role != kernel.Master })
}

// AddMasters gives a master copy of zeros to each slot that lacks one.
func (st *Store) AddMasters(slots []*Slot) {
	st.allocate(slots, func(s *Slot, a rule.Array) bool { return a.Role == kernel.Master && s.Arrays[a.Role] == nil })
}

// DropMaster frees s's master copy.
func (st *Store) DropMaster(s *Slot) {
	st.dropState(s, func(_ *Slot, a rule.Array) bool { return a.Role == kernel.Master })
}

// Compact moves the small arrays to new slabs, once a ninth of the old ones is unused.
// It looks at every slot, so it also waits until that is little work for each byte that it frees.
func (st *Store) Compact() {
	const bytesPerSlot = 8
	unused := st.slabBytes - st.slabBytesInUse
	if unused <= st.slabBytesInUse/8 || unused < bytesPerSlot*len(st.slots) {
		return
	}
	st.slabBytes, st.slabBytesInUse = 0, 0
	st.allocate(st.Slots(), func(s *Slot, a rule.Array) bool { return s.Arrays[a.Role] != nil && s.fitsSlab(a.Role) })
}
