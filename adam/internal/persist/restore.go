package persist

import (
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// A restoration is the tensors of a file that go into one slot. Checkpoints and pretrained
// weights are both loaded through it, in two passes: the first verifies, and the second writes.
type restoration struct {
	*store.Slot
	from  [kernel.Roles]*checkpoint.Reader // by role
	shape []int64                          // of the value; nil if the file does not tell

	// Only from a checkpoint.
	countFrom *checkpoint.Reader
	count     int64

	// Only from a model: the file that an error names.
	file *checkpoint.Shard
}

func (r *restoration) format(role rule.Role) format.Format {
	f, _ := checkpoint.FormatOf(r.from[role].Tensor)
	return f
}

func (r *restoration) blame(err error) error {
	if r.file == nil {
		return err
	}
	return r.file.Blame(err)
}

// verify refuses numbers that the slot cannot hold. It reads only the tensors that could have any.
func (r *restoration) verify() error {
	for role := range kernel.Roles {
		if r.from[role] == nil || !r.mayNotFit(role) {
			continue
		}
		err := r.from[role].Verify(func(piece []byte) error { return r.checkNumbers(role, piece) })
		if err != nil {
			return r.blame(err)
		}
	}
	return nil
}

// mayNotFit never holds for a master copy, which counts only where it rounds to its value.
func (r *restoration) mayNotFit(role rule.Role) bool {
	return checkpoint.MayNotFit(r.format(role), r.Limit(role))
}

func (r *restoration) checkNumbers(role rule.Role, piece []byte) error {
	return checkpoint.CheckNumbers(r.from[role].Tensor, piece, r.Limit(role))
}

// makeMasters gives a master copy to each slot for which the file has more of the weights
// than the value can hold. Any other slot keeps one only if it has moments.
func (f Files) makeMasters(all []restoration) {
	var withMaster []*store.Slot
	for _, r := range all {
		isMoreExact := r.format(rule.Value) != r.Kernel.Value || r.from[kernel.Master] != nil
		if r.Kernel.Master && isMoreExact {
			withMaster = append(withMaster, r.Slot)
		} else if !r.HasMoments {
			f.Store.DropMaster(r.Slot)
		}
	}
	f.Ranks.Cut(withMaster)
	f.Store.AddMasters(withMaster)
}

// restore is the second pass, which replaces the given parts of each slot. unchanged checks the
// files at the end. If the pass fails, steps and saves do too, until those parts are written again.
func (f Files) restore(all []restoration, parts store.Torn, unchanged func() error) (err error) {
	var room scratch
	for i := 0; i < len(all) && err == nil; i++ {
		err = all[i].blame(all[i].read(&room))
	}
	if err == nil {
		err = unchanged()
	}
	f.Store.Compact()
	if err == nil {
		for _, r := range all {
			f.Store.Mend(r.Slot, parts)
		}
		return nil
	}
	why := fault.Errorf(fault.ErrCheckpoint, "a load failed part of the way through (%v); load again", err)
	for _, r := range all {
		f.Store.Tear(r.Slot, parts, why)
	}
	return err
}

// A scratch has room for a piece of each role, once it is needed.
type scratch [kernel.Roles]*checkpoint.Scratch

// read reads the tensors into the slot, which has its arrays by now.
func (r *restoration) read(room *scratch) error {
	if r.Shape == nil && r.shape != nil {
		r.LoadedShape = r.shape
	}
	if r.countFrom != nil { // only to see that it has not changed
		if err := r.countFrom.Read(make([]byte, r.countFrom.Bytes())); err != nil {
			return err
		}
	}
	hasMoments := r.from[rule.FirstMoment] != nil || r.from[rule.SecondMoment] != nil
	for first, n := range checkpoint.Pieces(r.Len) {
		var pieces [kernel.Roles]store.Numbers
		for role := range kernel.Roles {
			if r.from[role] == nil {
				continue
			}
			piece := r.destination(role, first, n, room)
			err := r.from[role].Read(piece)
			if err == nil && r.mayNotFit(role) { // again, since the file may have changed
				err = r.checkNumbers(role, piece)
			}
			if err != nil {
				return err
			}
			pieces[role] = store.Numbers{Data: store.Address(piece), Format: r.format(role)}
		}
		r.writeWeights(first, n, pieces[rule.Value], pieces[kernel.Master])
		if hasMoments {
			r.WriteMoments(first, n, &pieces)
		}
	}
	return nil
}

// destination returns where to read a piece: in its own place if that needs no conversion.
func (r *restoration) destination(role rule.Role, first, n int, room *scratch) []byte {
	inPlace := r.BytesAs(r.format(role), role, first, n)
	if inPlace == nil && role == rule.Value && r.from[kernel.Master] == nil {
		inPlace = r.BytesAs(r.format(role), kernel.Master, first, n) // the master is to be a copy of it
	}
	if inPlace != nil {
		return inPlace
	}
	if room[role] == nil {
		room[role] = new(checkpoint.Scratch)
	}
	return room[role].Bytes(r.from[role].DType, n)
}

// writeWeights sets the values and the master copy from a file's, of which the master may be absent.
func (r *restoration) writeWeights(first, n int, value, master store.Numbers) {
	switch {
	case master.Data == nil:
		master = value
	case value.Format != r.Kernel.Value:
		// Converted, a value would no longer show whether its master is stale.
		for i := range n {
			weight := kernel.Weight(value.Format, value.Format.Load(value.Data, i), master.Format.Load(master.Data, i))
			master.Format.Store(master.Data, i, weight)
		}
		value = master
	}
	r.Write(rule.Value, first, n, value)
	r.Write(kernel.Master, first, n, master)
}
