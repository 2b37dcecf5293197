// Package store holds the memory of an optimizer's parameters: where the caller's values
// and gradients are, the state, which is its own or the caller's, and a table's rows.
// It sees to it that nothing that a step writes overlaps anything else.
package store

import (
	"cmp"
	"hash/fnv"
	"slices"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/simd"
)

// A Store has a slot for each parameter. Adding, finding or removing one takes,
// on average, the same time however many there are.
type Store struct {
	target       simd.Target
	gradsWritten bool // steps clear the gradients, which then may not share memory
	kernels      map[kernel.Plan]*kernel.Kernel

	slots   []*Slot // in order of addition; removed ones stay until tidy
	removed int     // how many of those there are
	added   int     // how many have ever been added
	byName  map[string]*Slot
	byValue map[*Slice]*Slot

	index   valueIndex
	written []region // all that a step writes of the caller's memory, sorted as it was at the last check
	extents []Extent // of those that were not empty then

	// Whether those, and the gradients that are only read, have passed CheckOverlap since they last changed.
	writtenChecked, gradsChecked bool

	slabBytes, slabBytesInUse int

	tornSlots int
	tornError error
}

// New returns an empty store, whose slots get the kernels of a target.
func New(target simd.Target, gradsWritten bool) *Store {
	return &Store{
		target:       target,
		gradsWritten: gradsWritten,
		kernels:      map[kernel.Plan]*kernel.Kernel{},
		byName:       map[string]*Slot{},
		byValue:      map[*Slice]*Slot{},
	}
}

// Add fills s for a parameter with an unused name. It only reserves that name and a number,
// and [Store.Keep] or [Store.TakeBack] must follow.
func (st *Store) Add(s *Slot, p *Param, plan kernel.Plan, group Group) error {
	shape, err := p.checkedShape()
	if err != nil {
		return err
	}
	if st.kernels[plan] == nil {
		st.kernels[plan] = kernel.For(st.target, plan)
	}
	hash := fnv.New64a()
	hash.Write([]byte(p.Name))
	*s = Slot{
		Name: p.Name, NameHash: hash.Sum64(), Shape: shape, Group: group, GradFormat: p.GradFormat,
		value: p.Value, grad: p.Grad, callerState: p.State, number: st.added,
	}
	s.Kernel = st.kernels[plan]
	s.Len = p.Value.Len
	s.Hold(0, s.Len)
	if p.Rows != nil {
		s.table = &table{rows: p.Rows, width: p.Width, summer: kernel.SummerFor(st.target, p.GradFormat)}
	}
	st.added++
	st.byName[s.Name] = s
	return nil
}

// Keep enters the slots of the latest calls of Add, which have passed CheckNew.
func (st *Store) Keep(slots []*Slot) {
	st.slots = append(st.slots, slots...)
	for _, s := range slots {
		st.byValue[s.value] = s
		st.index.add(s)
		st.written = s.appendRegions(st.written, st.gradsWritten)
	}
	st.extents = slices.Grow(st.extents[:0], len(st.written))
	st.noteMove(rule.Value)
}

// TakeBack undoes the latest calls of Add.
func (st *Store) TakeBack(slots []*Slot) {
	for _, s := range slots {
		delete(st.byName, s.Name)
	}
	st.added -= len(slots)
}

// Remove takes slots out, and frees their state and their names.
func (st *Store) Remove(slots []*Slot) {
	for _, s := range slots {
		st.Mend(s, TornWeights|TornState)
		st.dropState(s, everyArray)
		st.index.remove(s)
		delete(st.byName, s.Name)
		delete(st.byValue, s.value)
		*s = Slot{} // it shares an allocation with those that it was added with
	}
	st.noteMove(rule.Value)
	st.removed += len(slots)
	if st.removed > len(st.slots)/2 {
		st.tidy()
	}
	st.Compact()
}

// tidy drops the removed slots from the lists.
func (st *Store) tidy() {
	st.slots = slices.DeleteFunc(st.slots, (*Slot).isRemoved)
	st.written = slices.DeleteFunc(st.written, func(r region) bool { return r.slot.isRemoved() })
	st.removed = 0
}

// Added returns how many parameters have ever been added.
func (st *Store) Added() int { return st.added }

// Slots returns all slots, in order of addition.
func (st *Store) Slots() []*Slot {
	if st.removed > 0 {
		st.tidy()
	}
	return st.slots
}

// Named returns the slot that has a name, or nil.
func (st *Store) Named(name string) *Slot { return st.byName[name] }

// Find returns the slot of a parameter that has been added.
func (st *Store) Find(p Param) (*Slot, error) {
	if p.Value == nil {
		return nil, fault.Errorf(fault.ErrConfig, "the parameter is nil")
	}
	s := st.byValue[p.Value]
	if s == nil {
		return nil, fault.Errorf(fault.ErrName, "%q is not in this optimizer; pass the very pointer that was added", p.Name)
	}
	return s, nil
}

// InOrder sorts slots into their order of addition, and drops repeats.
func InOrder(slots []*Slot) []*Slot {
	slices.SortFunc(slots, func(a, b *Slot) int { return cmp.Compare(a.number, b.number) })
	return slices.Compact(slots)
}
