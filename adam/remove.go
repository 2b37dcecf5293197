package adam

import (
	"slices"
)

// slotOf returns the slot of a parameter that has been added.
func (o *Optimizer) slotOf(p Parameter) (*slot, error) {
	d := describe(p)
	if d.self == nil {
		return nil, errorf(ErrConfig, "the parameter is nil")
	}
	if s := o.bySelf[d.self]; s != nil {
		return s, nil
	}
	return nil, errorf(ErrName, "%q is not in this optimizer; pass the very pointer that was added", d.name)
}

// mark marks the slots of params, and no others.
func (o *Optimizer) mark(params []Parameter) error {
	o.marks++
	for _, p := range params {
		s, err := o.slotOf(p)
		if err != nil {
			return err
		}
		s.mark = o.marks
	}
	return nil
}

// Remove takes all of params out of o or, with an error, none. It frees their state and their names.
func (o *Optimizer) Remove(params ...Parameter) error {
	if err := o.agree("Remove", o.mark(params), o.describeMarked); err != nil {
		return err
	}
	if o.split != nil {
		o.split.reset()
		o.split.sums = nil
	}
	o.sweep.Reset() // which may hold the rows of a table that goes
	o.regions = slices.DeleteFunc(o.regions, func(r region) bool { return r.slot.mark == o.marks })
	o.slots = slices.DeleteFunc(o.slots, func(s *slot) bool {
		if s.mark != o.marks {
			return false
		}
		if o.split != nil {
			o.split.count(s, -1)
		}
		delete(o.byName, s.name)
		delete(o.bySelf, s.source)
		*s = slot{} // which shares an allocation with those that it was added with
		return true
	})
	o.values, o.groups = nil, nil
	clear(o.byRule)
	for _, s := range o.slots {
		o.enrol(s)
	}
	o.compact()
	o.settle()
	return nil
}
