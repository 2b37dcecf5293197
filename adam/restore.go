package adam

import (
	"slices"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A restoration is the tensors of a file that go into one slot, by role. Checkpoints
// and files of weights are both loaded through it.
type restoration struct {
	*slot
	from       [kernel.Roles]*checkpoint.Reader
	count      *checkpoint.Reader
	valueShape []int64 // nil if the file does not tell
}

func formatIn(t *checkpoint.Tensor) (format.Format, bool) { return format.OfDType(string(t.DType)) }

// verify refuses numbers that the slot cannot hold. It reads only the tensors that could have any.
func (r *restoration) verify() error {
	for role, t := range r.from {
		if t != nil && r.mayNotFit(rule.Role(role)) {
			if err := t.Verify(func(b []byte) error { return r.checkNumbers(rule.Role(role), b) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// mayNotFit never holds for a master copy, which counts only where it rounds to its value.
func (r *restoration) mayNotFit(role rule.Role) bool {
	from, _ := formatIn(r.from[role].Tensor)
	return from.Max() > r.limit(role).Max() || from == format.Bool
}

// checkNumbers checks a piece of a tensor that may not fit.
func (r *restoration) checkNumbers(role rule.Role, b []byte) error {
	t, to := r.from[role], r.limit(role)
	from, _ := formatIn(t.Tensor)
	if from == format.Bool && slices.Max(b) > 1 {
		return checkpoint.Errorf("tensor %q has a bool that is neither 0 nor 1", t.Name)
	}
	if x, ok := overflow(piece{address(b), from}, len(b)/from.Size(), to); ok {
		return checkpoint.Errorf("tensor %q has %v, which overflows %v", t.Name, x, to)
	}
	return nil
}

// needsMaster reports whether the file has more of the weights than the value can hold.
func (r *restoration) needsMaster() bool {
	from, _ := formatIn(r.from[rule.Value].Tensor)
	return r.Kernel.Master && (from != r.Kernel.Value || r.from[kernel.Master] != nil)
}

// A scratch has room for a piece of each role, once it is needed.
type scratch [kernel.Roles]*checkpoint.Scratch

// restore reads the tensors into the slot, which has its buffers by now.
func (r *restoration) restore(room *scratch) error {
	if r.shape == nil && r.valueShape != nil {
		r.loadedShape = r.valueShape
	}
	if r.count != nil { // only to see that it has not changed
		if err := r.count.Read(make([]byte, r.count.Bytes())); err != nil {
			return err
		}
	}
	for first, n := range checkpoint.Pieces(r.Len) {
		var read pieces
		for role, t := range r.from {
			if t == nil {
				continue
			}
			from, _ := formatIn(t.Tensor)
			into := r.inPlace(rule.Role(role), from, first, n)
			if into == nil && rule.Role(role) == rule.Value && r.from[kernel.Master] == nil {
				into = r.inPlace(kernel.Master, from, first, n) // which is to be a copy of it
			}
			if into == nil {
				if room[role] == nil {
					room[role] = new(checkpoint.Scratch)
				}
				into = room[role].Bytes(t.DType, n)
			}
			err := t.Read(into)
			if err == nil && r.mayNotFit(rule.Role(role)) { // again, since the file may have changed
				err = r.checkNumbers(rule.Role(role), into)
			}
			if err != nil {
				return err
			}
			read[role] = piece{address(into), from}
		}
		r.writeWeights(first, n, read[rule.Value], read[kernel.Master])
		if r.from[rule.FirstMoment] != nil || r.from[rule.SecondMoment] != nil {
			r.writeMoments(first, n, &read)
		}
	}
	return nil
}

// writeWeights sets the values and the master copy from a file's, of which the master may be absent.
func (s *slot) writeWeights(first, n int, value, master piece) {
	if master.data == nil {
		master = value
	} else if value.format != s.Kernel.Value {
		// Converted, a value would no longer show whether its master is stale.
		for i := range n {
			master.format.Store(master.data, i, kernel.Weight(value.format, value.format.Load(value.data, i), master.format.Load(master.data, i)))
		}
		value = master
	}
	s.write(rule.Value, first, n, value)
	s.write(kernel.Master, first, n, master)
}

// What a load that fails in its second pass may have left half written.
const (
	tornWeights = 1 << iota
	tornState
)

// restoreAll is the second pass of a load, which replaces parts of each slot. If it
// fails, steps and saves do too, until those parts have been written again.
func (o *Optimizer) restoreAll(all []restoration, parts int, restore func(int, *scratch) error, finish func() error) (err error) {
	var room scratch
	for i := 0; i < len(all) && err == nil; i++ {
		err = restore(i, &room)
	}
	if err == nil {
		err = finish()
	}
	for _, r := range all {
		if r.torn &^= parts; err != nil {
			r.torn |= parts
		}
	}
	if err != nil {
		o.halfLoaded = errorf(ErrCheckpoint, "a load failed part of the way through (%v); load again", err)
	}
	o.compact()
	o.settle()
	return err
}

// settle lets steps and saves go on, if no slot is torn.
func (o *Optimizer) settle() {
	if o.halfLoaded != nil && !slices.ContainsFunc(o.slots, func(s *slot) bool { return s.torn != 0 }) {
		o.halfLoaded = nil
	}
}
