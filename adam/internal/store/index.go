package store

import (
	"slices"
	"sort"

	"github.com/simdop/simdop/adam/internal/rule"
)

// A valueIndex has the slots' values as they were added, sorted by address. The list is
// cut into short pages, none of them empty, so that a change moves few entries.
type valueIndex [][]region

const maxPage = 128

// last finds the last entry that starts at or before an address. If there is none, entry is -1.
func (x valueIndex) last(address uintptr) (page, entry int) {
	if len(x) == 0 {
		return 0, -1
	}
	page = sort.Search(len(x), func(i int) bool { return x[i][0].lo > address })
	page = max(page-1, 0)
	entry = sort.Search(len(x[page]), func(i int) bool { return x[page][i].lo > address })
	return page, entry - 1
}

func (x *valueIndex) add(s *Slot) {
	r := region{slot: s, role: rule.Value}
	r.locate()
	if r.lo == r.hi {
		return
	}
	s.indexedAt = r.lo
	if len(*x) == 0 {
		*x = valueIndex{{r}}
		return
	}
	page, entry := x.last(r.lo)
	entries := (*x)[page]
	if entry >= 0 && entries[entry].lo == r.lo { // that value has been rebound since
		entries[entry] = r
		return
	}
	entries = slices.Insert(entries, entry+1, r)
	(*x)[page] = entries
	if len(entries) > maxPage {
		*x = slices.Replace(*x, page, page+1, slices.Clone(entries[:maxPage/2]), slices.Clone(entries[maxPage/2:]))
	}
}

func (x *valueIndex) remove(s *Slot) {
	page, entry := x.last(s.indexedAt)
	if entry < 0 || (*x)[page][entry].slot != s {
		return
	}
	(*x)[page] = slices.Delete((*x)[page], entry, entry+1)
	if len((*x)[page]) == 0 {
		*x = slices.Delete(*x, page, page+1)
	}
}

// overlapping returns a value that overlaps e, among those that are still where they were added.
func (x valueIndex) overlapping(e Extent) (region, bool) {
	if e.lo == e.hi {
		return region{}, false
	}
	page, entry := x.last(e.hi - 1)
	if entry < 0 {
		return region{}, false
	}
	r := x[page][entry]
	return r, r.Overlaps(e) && uintptr(r.slot.value.Data) == r.lo
}
