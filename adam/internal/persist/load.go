package persist

import (
	"cmp"
	"io"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// MaxCount is where the float in which PyTorch keeps a step count stops being exact.
const MaxCount = 1 << 53

// noCount is the step count of a parameter for which a file has no moments.
const noCount = -1

// LoadFile restores a checkpoint, and returns its meta. It sets seed if the file has one.
func (f Files) LoadFile(path string, seed *uint64) (meta map[string]string, err error) {
	path, err = f.Ranks.OnRoot(func() (string, error) { return path, nil })
	if err != nil {
		return nil, err
	}
	source, err := checkpoint.Open(f.Ranks, path)
	if err == nil {
		defer source.Close()
		meta, err = f.load(source, false, seed)
	}
	return meta, fault.InFile("loading", path, err)
}

// Load is LoadFile from a reader. With convert, it accepts numbers of another precision.
func (f Files) Load(r io.ReaderAt, size int64, convert bool, seed *uint64) (meta map[string]string, err error) {
	source, err := f.Ranks.Open(func() (checkpoint.Opened, error) {
		if r == nil {
			return checkpoint.Opened{}, fault.Errorf(fault.ErrConfig, "the reader is nil")
		}
		return checkpoint.Opened{ReaderAt: r, Size: size}, nil
	})
	if err != nil {
		return nil, err
	}
	meta, err = f.load(source, convert, seed)
	return meta, fault.InFile("loading", "a checkpoint", err)
}

func (f Files) load(source checkpoint.Opened, convert bool, seed *uint64) (map[string]string, error) {
	file, err := checkpoint.Read(source.ReaderAt, source.Size)
	if err != nil {
		return nil, err
	}
	m, err := match(f.Store, file, convert)
	if err != nil {
		return nil, err
	}
	all, unfit := m.restorations(f.Store.Slots())
	// Damage to the file explains a number that does not fit, so it is reported first.
	if err := cmp.Or(file.Verify(true), unfit); err != nil {
		return nil, err
	}
	f.makeState(all, m)
	for _, r := range all {
		resumeLoadedName(r.Slot, file.Stamp)
	}
	if err := f.restore(all, store.TornWeights|store.TornState, file.Unchanged); err != nil {
		return nil, err
	}
	if m.isOurs() {
		*seed = file.Stamp.Seed
	}
	return file.TakeMeta(), nil
}

// restorations verifies what the file has for each slot.
func (m *matching) restorations(slots []*store.Slot) ([]restoration, error) {
	all := make([]restoration, len(slots))
	for i, s := range slots {
		r := &all[i]
		reader := func(suffix string) *checkpoint.Reader { return m.Reader(m.found[place{s, suffix}]) }
		r.Slot = s
		r.from[rule.Value] = reader(valueSuffix)
		r.from[kernel.Master] = reader(masterSuffix)
		r.countFrom = reader(stepSuffix)
		if shape := r.from[rule.Value].Shape; len(shape) != 1 { // one dimension may only mean that it was saved with no Shape
			r.shape = shape
		}
		var err error
		if r.count, err = m.countOf(s, r.countFrom); err != nil {
			return nil, err
		}
		if r.count != noCount {
			for _, a := range s.Kernel.Rule.State {
				r.from[a.Role] = reader(a.Suffix)
			}
		}
		if err := r.verify(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// countOf returns the step count that s is to have, or noCount.
func (m *matching) countOf(s *store.Slot, t *checkpoint.Reader) (int64, error) {
	if !m.withMoments[s] {
		return noCount, nil
	}
	if t == nil { // the rule needs none
		return 1, nil
	}
	var count float64
	from, _ := checkpoint.FormatOf(t.Tensor)
	err := t.Verify(func(piece []byte) error {
		count = from.Load(store.Address(piece), 0)
		return nil
	})
	isValid := count >= 0 && count < MaxCount && count == float64(int64(count))
	switch {
	case err != nil:
		return 0, err
	case !isValid:
		return 0, checkpoint.Errorf("tensor %q is %v; a step count is a whole number from 0 to below 2^53", t.Name, count)
	case count == 0 && !m.isOurs() && s.Kernel.Rule == rule.Adam: // PyTorch's Adam has no state before its first step
		return noCount, nil
	}
	return int64(count), nil
}

// makeState gives each slot its step count, and just the arrays that the file will fill.
func (f Files) makeState(all []restoration, m *matching) {
	var withMoments []*store.Slot
	for _, r := range all {
		if r.count == noCount {
			f.Store.DropMoments(r.Slot)
		} else {
			r.Steps = r.count
			withMoments = append(withMoments, r.Slot)
		}
	}
	f.Ranks.Cut(withMoments)
	f.Store.PrepareToReplace(withMoments, m.gives)
	f.makeMasters(all)
}
