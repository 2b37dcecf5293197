package adam

import (
	"cmp"
	"unicode/utf8"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/rule"
)

// SaveFile writes every parameter's value and state to one safetensors file.
// It writes beside path, syncs and renames, so that whatever happens, path holds
// a whole checkpoint or what it held before. It follows symbolic links, and a file
// that it replaces keeps its mode and, where the system allows, its owner.
//
// meta carries what else the caller needs to resume: its step, loss scale, place
// in the data. It must be UTF-8, and no key may start with "simdop.".
// Hyperparameters are not saved.
func (o *Optimizer) SaveFile(path string, meta map[string]string) error {
	if err := cmp.Or(validateMeta(meta), o.halfLoaded, o.bind()); err != nil {
		return err
	}
	c, err := o.snapshot(meta)
	if err == nil {
		err = atomicfile.Write(path, c.Write)
	}
	return fileError("saving", path, err)
}

func validateMeta(meta map[string]string) error {
	for key, value := range meta {
		if checkpoint.IsReserved(key) {
			return errorf(ErrName, "meta key %q starts with %q, which checkpoints reserve", key, checkpoint.ReservedPrefix)
		}
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return errorf(ErrConfig, "meta entry %q is not UTF-8; encode binary data first", key)
		}
	}
	return nil
}

// snapshot lists the tensors of a checkpoint. The file is of version 1, which the
// first release reads, unless it needs more.
func (o *Optimizer) snapshot(meta map[string]string) (*checkpoint.Snapshot, error) {
	c, stamp := new(checkpoint.Snapshot), checkpoint.Stamp{Version: 1, Seed: o.opts.Seed, Rules: map[string]string{}}
	for _, s := range o.slots {
		if err := s.addTo(c); err != nil {
			return nil, err
		}
		if s.hasState && s.Kernel.Rule != rule.Adam {
			stamp.Version, stamp.Rules[s.name] = 2, s.Kernel.Rule.Name
		}
	}
	return c, c.Seal(meta, &stamp)
}

func (s *slot) addTo(c *checkpoint.Snapshot) error {
	shape := s.fileShape()
	add := func(b rule.Buffer) error {
		return c.Add(s.name+b.Suffix, checkpoint.DType(s.Kernel.Format(b.Role).DType()), shape, s.stored(b.Role))
	}
	err := add(rule.Buffer{Role: rule.Value})
	if !s.hasState {
		return err
	}
	err = cmp.Or(err, c.Add(s.name+stepSuffix, "I64", nil, checkpoint.Data{Memory: unsafe.Slice((*byte)(unsafe.Pointer(&s.steps)), 8)}))
	for _, b := range s.Kernel.State {
		if s.uses(b) {
			err = cmp.Or(err, add(b))
		}
	}
	return err
}

// stored returns one of s's buffers for a file. One that an option has asked for
// since the last step is not there yet, and is zeros.
func (s *slot) stored(r rule.Role) checkpoint.Data {
	if s.Buffers[r] == nil {
		return checkpoint.Data{Piece: func(piece []byte, _ int) { clear(piece) }}
	}
	return checkpoint.Data{Memory: s.memory(r)}
}
