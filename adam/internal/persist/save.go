package persist

import (
	"cmp"
	"io"
	"unicode/utf8"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/shard"
	"github.com/simdop/simdop/adam/internal/store"
)

// A saving is a file in the making, on the rank that writes it.
type saving struct {
	checkpoint.Snapshot
	slots []*store.Slot
	ranks shard.Ranks
	fetch shard.Fetch
}

func (f Files) save(work func(*saving) error) error {
	slots := f.Store.Slots()
	return f.Ranks.Save(slots, func(fetch shard.Fetch) error {
		return work(&saving{slots: slots, ranks: f.Ranks, fetch: fetch})
	})
}

// write fails if state has not arrived from another rank, so that no file is made of what did.
func (sv *saving) write(w io.Writer) error { return cmp.Or(sv.Write(w), sv.ranks.Err()) }

// SaveFile replaces the file at path with a checkpoint.
func (f Files) SaveFile(path string, meta map[string]string, seed uint64) error {
	return f.save(func(sv *saving) error {
		if err := checkMeta(meta); err != nil {
			return err
		}
		err := sv.addCheckpoint(meta, seed)
		if err == nil {
			err = atomicfile.Write(path, sv.write)
		}
		return fault.InFile("saving", path, err)
	})
}

// Save writes a checkpoint to w.
func (f Files) Save(w io.Writer, meta map[string]string, seed uint64) error {
	return f.save(func(sv *saving) error {
		if w == nil {
			return fault.Errorf(fault.ErrConfig, "the writer is nil")
		}
		if err := checkMeta(meta); err != nil {
			return err
		}
		err := sv.addCheckpoint(meta, seed)
		if err == nil {
			err = sv.write(w)
		}
		return fault.InFile("saving", "a checkpoint", err)
	})
}

func checkMeta(meta map[string]string) error {
	for key, value := range meta {
		if checkpoint.IsReserved(key) {
			return fault.Errorf(fault.ErrName, "meta key %q starts with %q, which checkpoints reserve", key, checkpoint.ReservedPrefix)
		}
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return fault.Errorf(fault.ErrConfig, "meta entry %q is not UTF-8; encode binary data first", key)
		}
	}
	return nil
}

// addCheckpoint lists the tensors of a checkpoint, and seals it.
func (sv *saving) addCheckpoint(meta map[string]string, seed uint64) error {
	stamp := checkpoint.Stamp{Seed: seed, Rules: map[string]string{}, LoadedNames: loadedNames(sv.slots), Unmade: map[string]string{}}
	for i, s := range sv.slots {
		if err := sv.addSlot(i); err != nil {
			return err
		}
		if s.HasMoments && s.Kernel.Rule != rule.Adam {
			stamp.Rules[s.Name] = s.Kernel.Rule.Name
		}
		for _, a := range s.Kernel.State {
			if s.Has(a) && s.AwaitsGrad(a) {
				stamp.Unmade[s.Name] = a.Suffix
			}
		}
	}
	return sv.Seal(meta, &stamp)
}

func (sv *saving) addSlot(index int) error {
	s := sv.slots[index]
	shape := s.FileShape()
	err := sv.addArray(index, s.Name, rule.Value, shape)
	if s.HasMoments {
		count := func(int, int, *checkpoint.Scratch) []byte { return format.Int64.Bytes(unsafe.Pointer(&s.Steps), 0, 1) }
		err = cmp.Or(err, sv.Add(s.Name+stepSuffix, checkpoint.DType(format.Int64.DType()), nil, count))
	}
	for _, a := range s.Kernel.State {
		if s.Has(a) {
			err = cmp.Or(err, sv.addArray(index, s.Name+a.Suffix, a.Role, shape))
		}
	}
	return err
}

func (sv *saving) addArray(index int, name string, r rule.Role, shape []int64) error {
	s := sv.slots[index]
	saved := s.Kernel.Format(r).Plain()
	return sv.Add(name, checkpoint.DType(saved.DType()), shape, func(first, n int, room *checkpoint.Scratch) []byte {
		if inPlace := s.BytesAs(saved, r, first, n); inPlace != nil {
			return inPlace
		}
		piece := store.Numbers{Data: unsafe.Pointer(room), Format: saved}
		sv.fetch(index, r, first, n, piece)
		return piece.Bytes(n)
	})
}
