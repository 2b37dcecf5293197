package store

import (
	"cmp"
	"slices"
	"sort"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/rule"
)

// An Extent is a range of addresses. Those of a store stay valid because
// the slices have escaped to the heap, where nothing moves.
type Extent struct{ lo, hi uintptr }

// ExtentOf returns the addresses of a slice's elements.
func ExtentOf[T any](s []T) Extent {
	lo := uintptr(Address(s))
	return Extent{lo, lo + uintptr(len(s))*unsafe.Sizeof(s[0])}
}

// Overlaps reports whether e and other share a byte.
func (e Extent) Overlaps(other Extent) bool { return max(e.lo, other.lo) < min(e.hi, other.hi) }

// A region is the memory of an array that the caller owns.
type region struct {
	Extent
	slot *Slot
	role rule.Role
}

func (r region) isGrad() bool { return r.role == rule.Grad }

// appendRegions appends one for each array that s's caller owns, but for the gradient unless withGrad.
func (s *Slot) appendRegions(regions []region, withGrad bool) []region {
	regions = append(regions, region{slot: s, role: rule.Value})
	if withGrad {
		regions = append(regions, region{slot: s, role: rule.Grad})
	}
	if s.callerState != nil {
		for _, a := range s.Kernel.State {
			regions = append(regions, region{slot: s, role: a.Role})
		}
	}
	return regions
}

// locate brings r up to date with its slot. A nil array becomes empty where
// it was, so that a sorted list stays sorted.
func (r *region) locate() {
	switch s := r.slot; {
	case s.Arrays[r.role] == nil:
		r.hi = r.lo
	case r.isGrad():
		r.Extent = ExtentOf(s.GradBytes(0, s.gradLen))
	default:
		r.Extent = ExtentOf(s.Bytes(r.role, 0, s.Len))
	}
}

// noteMove records that an array with some role has come, gone, moved or changed its length.
func (st *Store) noteMove(r rule.Role) {
	st.gradsChecked = false
	if r != rule.Grad || st.gradsWritten {
		st.writtenChecked = false
	}
}

// CheckOverlap refuses memory that a step writes and reaches by two names. It takes no time unless an array
// has moved since the last check, and sorts nothing for gradients that are only read, which may move at every step.
func (st *Store) CheckOverlap() error {
	if !st.writtenChecked {
		if err := st.checkWritten(); err != nil {
			return err
		}
		st.writtenChecked = true
	}
	if !st.gradsChecked && !st.gradsWritten {
		if err := st.checkGrads(); err != nil {
			return err
		}
		st.gradsChecked = true
	}
	return nil
}

// checkWritten checks the regions that a step writes against each other, and lists their extents.
func (st *Store) checkWritten() error {
	st.tidy()
	if err := st.checkAmong(st.written); err != nil {
		return err
	}
	st.extents = st.extents[:0]
	for _, r := range st.written {
		if r.lo != r.hi {
			st.extents = append(st.extents, r.Extent)
		}
	}
	return nil
}

// checkGrads checks that each gradient lies in a gap between the extents that a step writes.
func (st *Store) checkGrads() error {
	for _, s := range st.slots {
		grad := region{slot: s, role: rule.Grad}
		grad.locate()
		if grad.lo == grad.hi || grad.isInGap(st.extents, s.gradGap) {
			continue
		}
		s.gradGap = sort.Search(len(st.extents), func(i int) bool { return st.extents[i].hi > grad.lo })
		if !grad.isInGap(st.extents, s.gradGap) {
			i := slices.IndexFunc(st.written, func(r region) bool { return r.Overlaps(grad.Extent) })
			return overlapError(grad, st.written[i])
		}
	}
	return nil
}

// isInGap reports whether e lies after the first n of some sorted, disjoint extents, and before the rest.
func (e Extent) isInGap(extents []Extent, n int) bool {
	if n > len(extents) {
		return false
	}
	isAfter := n == 0 || extents[n-1].hi <= e.lo
	isBefore := n == len(extents) || e.hi <= extents[n].lo
	return isAfter && isBefore
}

// CheckNew checks slots that have just been added and bound: against each other, and against
// the values of the rest. That finds a tied weight at once, and leaves all else to CheckOverlap.
func (st *Store) CheckNew(slots []*Slot) error {
	regions := make([]region, 0, 2*len(slots))
	for _, s := range slots {
		regions = s.appendRegions(regions, true)
	}
	if err := st.checkAmong(regions); err != nil {
		return err
	}
	for _, r := range regions {
		if value, found := st.index.overlapping(r.Extent); found {
			return overlapError(r, value)
		}
	}
	return nil
}

// checkAmong sorts regions, which takes linear time when few have moved.
func (st *Store) checkAmong(regions []region) error {
	for i := range regions {
		regions[i].locate()
	}
	slices.SortFunc(regions, func(a, b region) int { return cmp.Compare(a.lo, b.lo) })
	var written, onlyRead region // of those so far, the ones that reach furthest
	for _, r := range regions {
		isWritten := !r.isGrad() || st.gradsWritten
		switch {
		case r.lo == r.hi:
		case r.Overlaps(written.Extent):
			return overlapError(r, written)
		case isWritten && r.Overlaps(onlyRead.Extent):
			return overlapError(r, onlyRead)
		case isWritten:
			written = r
		case r.hi > onlyRead.hi:
			onlyRead = r
		}
	}
	return nil
}

// An Overlap is the kind of error that says which two arrays overlap.
type Overlap struct {
	Names [2]string
	Roles [2]rule.Role
}

func (*Overlap) Error() string { return fault.ErrOverlap.Error() }
func (*Overlap) Unwrap() error { return fault.ErrOverlap }

func overlapError(a, b region) error {
	advice := "give each its own memory"
	switch {
	case a.isGrad() && b.isGrad():
		advice = "with ZeroGrad, gradients cannot be shared"
	case a.role == rule.Value && b.role == rule.Value:
		advice = "add a tied weight once"
	}
	kind := &Overlap{[2]string{a.slot.Name, b.slot.Name}, [2]rule.Role{a.role, b.role}}
	return fault.Errorf(kind, "%q: %s overlaps the %s of %q; %s", a.slot.Name, a.name(), b.name(), b.slot.Name, advice)
}

func (r region) name() string {
	switch r.role {
	case rule.Value:
		return "value"
	case rule.Grad:
		return "grad"
	}
	return "state"
}
