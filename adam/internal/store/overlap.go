package store

import (
	"cmp"
	"slices"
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

// appendRegions appends one for each array that s's caller owns.
func (s *Slot) appendRegions(regions []region) []region {
	regions = append(regions, region{slot: s, role: rule.Value}, region{slot: s, role: rule.Grad})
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

// CheckOverlap refuses memory that a step writes and reaches by two names.
// It takes no time unless an array has moved since the last check.
func (st *Store) CheckOverlap() error {
	if st.disjoint {
		return nil
	}
	st.tidy()
	err := st.checkAmong(st.regions)
	st.disjoint = err == nil
	return err
}

// CheckNew checks slots that have just been added and bound: against each other, and against
// the values of the rest. That finds a tied weight at once, and leaves all else to CheckOverlap.
func (st *Store) CheckNew(slots []*Slot) error {
	regions := make([]region, 0, 2*len(slots))
	for _, s := range slots {
		regions = s.appendRegions(regions)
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
