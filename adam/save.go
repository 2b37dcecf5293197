package adam

import (
	"cmp"
	"io"
	"unicode/utf8"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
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
	return o.save("SaveFile", func() error {
		if err := validateMeta(meta); err != nil {
			return err
		}
		c, err := o.snapshot(meta)
		return o.writeFile(path, c, err)
	})
}

// save checks that there is something sound to save, and then calls write.
func (o *Optimizer) save(method string, write func() error) error {
	if err := o.agree(method, cmp.Or(o.halfLoaded, o.bindValues()), nil); err != nil {
		return err
	}
	return o.saving(write)
}

// writeFile writes c, unless making it has failed.
func (o *Optimizer) writeFile(path string, c *checkpoint.Snapshot, err error) error {
	if err == nil {
		err = atomicfile.Write(path, o.split.guard(c.Write))
	}
	return fileError("saving", path, err)
}

// Save writes to w the bytes that [Optimizer.SaveFile] would write to a file.
func (o *Optimizer) Save(w io.Writer, meta map[string]string) error {
	return o.save("Save", func() error {
		if w == nil {
			return errorf(ErrConfig, "the writer is nil")
		}
		if err := validateMeta(meta); err != nil {
			return err
		}
		c, err := o.snapshot(meta)
		if err == nil {
			err = o.split.guard(c.Write)(w)
		}
		return fileError("saving", "a checkpoint", err)
	})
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
	for i, s := range o.slots {
		if err := o.addSlot(c, i); err != nil {
			return nil, err
		}
		if s.hasMoments && s.Kernel.Rule != rule.Adam {
			stamp.Version, stamp.Rules[s.name] = 2, s.Kernel.Rule.Name
		}
		if s.steps == 0 && (s.hasMoments || s.Arrays[kernel.Master] != nil) || !s.Kernel.Value.IsFloat() {
			stamp.Version = 2
		}
	}
	return c, c.Seal(meta, &stamp)
}

func (o *Optimizer) addSlot(c *checkpoint.Snapshot, index int) error {
	s := o.slots[index]
	err := o.addBuffer(c, index, s.name, rule.Value)
	if s.hasMoments {
		err = cmp.Or(err, c.Add(s.name+stepSuffix, checkpoint.DType(format.Int64.DType()), nil, func(int, int, *checkpoint.Scratch) []byte {
			return format.Int64.Bytes(unsafe.Pointer(&s.steps), 0, 1)
		}))
	}
	for _, b := range s.Kernel.State {
		if s.uses(b) && (s.hasMoments || s.Arrays[b.Role] != nil) {
			err = cmp.Or(err, o.addBuffer(c, index, s.name+b.Suffix, b.Role))
		}
	}
	return err
}

func (o *Optimizer) addBuffer(c *checkpoint.Snapshot, index int, name string, r rule.Role) error {
	s := o.slots[index]
	f := s.Kernel.Format(r).Plain()
	return c.Add(name, checkpoint.DType(f.DType()), s.fileShape(), func(first, n int, room *checkpoint.Scratch) []byte {
		if memory := s.inPlace(r, f, first, n); memory != nil {
			return memory
		}
		o.split.request(index, r, first)
		o.split.gather(s, r, first, n, unsafe.Pointer(room), f)
		return f.Bytes(unsafe.Pointer(room), 0, n)
	})
}
