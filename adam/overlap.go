package adam

import (
	"cmp"
	"slices"
	"sort"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/rule"
)

// An extent is a range of addresses. Those of an Optimizer stay valid because
// the slices have escaped to the heap, where nothing moves.
type extent struct{ lo, hi uintptr }

func extentOf(p unsafe.Pointer, bytes int) extent {
	return extent{uintptr(p), uintptr(p) + uintptr(bytes)}
}

func sliceExtent[T any](s []T) extent {
	return extentOf(address(s), len(s)*int(unsafe.Sizeof(s[0])))
}

func (e extent) overlaps(f extent) bool { return max(e.lo, f.lo) < min(e.hi, f.hi) }

// A region is the memory of one parameter's value or gradient.
type region struct {
	extent
	slot *slot
	role rule.Role
}

func (r region) isGrad() bool { return r.role == rule.Grad }

// locate brings r up to date with its slot. A nil gradient becomes empty where
// it was, so that a sorted list stays sorted.
func (r *region) locate() {
	switch s, p := r.slot, r.slot.Arrays[r.role]; {
	case p == nil:
		r.hi = r.lo
	case r.isGrad():
		r.extent = extentOf(p, s.gradLen*s.gradFormat.Size())
	default:
		r.extent = extentOf(p, s.Len*s.Kernel.Value.Size())
	}
}

func byAddress(a, b region) int { return cmp.Compare(a.lo, b.lo) }

// checkOverlap refuses memory that a step writes and reaches by two names.
// It sorts regions, which takes linear time when few have moved.
func checkOverlap(regions []region, gradsWritten bool) error {
	for i := range regions {
		regions[i].locate()
	}
	slices.SortFunc(regions, byAddress)
	var value, grad region // of those so far, the ones that reach furthest
	for _, r := range regions {
		if r.overlaps(value.extent) {
			return overlapError(r, value)
		}
		if r.overlaps(grad.extent) && (!r.isGrad() || gradsWritten) {
			return overlapError(r, grad)
		}
		furthest := &value
		if r.isGrad() {
			furthest = &grad
		}
		if r.lo < r.hi && r.hi > furthest.hi {
			*furthest = r
		}
	}
	return nil
}

func overlapError(a, b region) error {
	part := map[bool]string{false: "value", true: "grad"}
	advice := "give each its own memory"
	switch {
	case a.isGrad() && b.isGrad():
		advice = "with ZeroGrad, gradients cannot be shared"
	case !a.isGrad() && !b.isGrad():
		advice = "add a tied weight once"
	}
	return errorf(ErrOverlap, "%q: %s overlaps the %s of %q; %s", a.slot.name, part[a.isGrad()], part[b.isGrad()], b.slot.name, advice)
}

// A valueIndex lets Add find a tied weight without looking at every parameter.
// It is a series of sorted runs whose lengths are the binary digits of its own,
// so adding and searching both take logarithms, in whatever order addresses come.
type valueIndex []region

func (x *valueIndex) add(r region) {
	if r.lo < r.hi {
		*x = append(*x, r)
		n := len(*x)
		slices.SortFunc((*x)[n&(n-1):], byAddress)
	}
}

// check refuses r if it overlaps a value that is still where it was added.
// What has been rebound since is left to the next step's full check.
func (x valueIndex) check(r region) error {
	for n := len(x); n > 0; n &= n - 1 {
		run := x[n&(n-1) : n]
		i := sort.Search(len(run), func(i int) bool { return run[i].hi > r.lo })
		if i < len(run) && run[i].overlaps(r.extent) {
			if value, _ := run[i].slot.source.memory(); uintptr(value.data) == run[i].lo {
				return overlapError(r, run[i])
			}
		}
	}
	return nil
}
