package adam

import (
	"io"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// LoadFile restores every parameter's value and state, and the seed, from a file
// that [Optimizer.SaveFile] wrote or that PyTorch wrote under the same names.
// Add the parameters first. It returns the meta that was saved.
//
// The whole file is verified before anything changes, and is then read into
// place. Only an I/O failure in that second pass, or a file that is rewritten
// during the load, can leave changes. Each is an error, and then steps and saves
// fail until a load succeeds.
func (o *Optimizer) LoadFile(path string) (meta map[string]string, err error) {
	if err := o.bind(); err != nil {
		return nil, err
	}
	f, size, err := checkpoint.OpenRegular(path)
	if err == nil {
		defer f.Close()
		meta, err = o.load(f, size)
	}
	return meta, fileError("loading", path, err)
}

func (o *Optimizer) load(source io.ReaderAt, size int64) (map[string]string, error) {
	file, err := checkpoint.Read(source, size)
	if err != nil {
		return nil, err
	}
	l := &loader{File: file}
	if l.matching, err = o.match(file); err != nil {
		return nil, err
	}
	if err := l.verify(); err != nil {
		return nil, err
	}
	if err := l.restore(o.slots); err != nil {
		o.halfLoaded = errorf(ErrCheckpoint, "a load failed part of the way through (%v); load a checkpoint again", err)
		return nil, err
	}
	if o.halfLoaded = nil; file.Stamp != nil {
		o.opts.Seed = file.Stamp.Seed
	}
	return file.TakeMeta(), nil
}

// A loader takes one file into an optimizer.
type loader struct {
	*checkpoint.File
	matching
	steps map[*slot]int64 // of each slot that gets state
}

// verify is the first pass. It keeps nothing but the step counts.
func (l *loader) verify() error {
	counts := map[*slot]float64{}
	for s := range l.withState {
		counts[s] = 1 // for a file that keeps none
	}
	err := l.Verify(func(t *checkpoint.Tensor) checkpoint.Data {
		if at := l.places[t]; at.suffix == stepSuffix {
			return checkpoint.Data{Piece: func(b []byte, _ int) { counts[at.slot] = scalar(t.DType, address(b)) }}
		}
		return checkpoint.Data{}
	})
	if err != nil {
		return err
	}
	l.steps = map[*slot]int64{}
	for s, n := range counts {
		if !(n >= 0 && n < maxSavedCount) || n != float64(int64(n)) {
			return checkpoint.Errorf("tensor %q is %v; a step count is a whole number from 0 to below 2^53", s.name+stepSuffix, n)
		}
		if n > 0 || l.Stamp != nil || s.Kernel.Rule != rule.Adam { // PyTorch's Adam has no state before its first step
			l.steps[s] = int64(n)
		}
	}
	return nil
}

// maxSavedCount is where the float in which PyTorch keeps a count stops being exact.
const maxSavedCount = 1 << 53

func scalar(d checkpoint.DType, p unsafe.Pointer) float64 {
	switch d {
	case "I64":
		return float64(*(*int64)(p))
	case "I32":
		return float64(*(*int32)(p))
	}
	f, _ := format.OfDType(string(d))
	return f.Load(p, 0)
}

// restore is the second pass.
func (l *loader) restore(slots []*slot) error {
	var withState []*slot
	for _, s := range slots {
		if steps, ok := l.steps[s]; ok {
			s.steps, withState = steps, append(withState, s)
		} else {
			s.reset()
		}
	}
	prepareState(withState)
	if err := l.Restore(l.destination); err != nil {
		return err
	}
	for _, s := range withState {
		if s.Kernel.Master && l.found[place{s, kernel.MasterBuffer.Suffix}] == nil {
			convert(s.Buffers[kernel.Master], format.Float32, s.Buffers[rule.Value], s.Kernel.Value, s.Len)
		}
	}
	return nil
}

// destination returns where t goes.
func (l *loader) destination(t *checkpoint.Tensor) checkpoint.Data {
	s := l.places[t].slot
	b, ok := s.buffer(l.places[t].suffix)
	if !ok || s.Buffers[b.Role] == nil {
		return checkpoint.Data{}
	}
	from, _ := format.OfDType(string(t.DType))
	to := s.Kernel.Format(b.Role)
	if from == to {
		return checkpoint.Data{Memory: s.memory(b.Role)}
	}
	return checkpoint.Data{Piece: func(piece []byte, first int) {
		convert(to.At(s.Buffers[b.Role], first), to, address(piece), from, len(piece)/from.Size())
	}}
}

func convert(dst unsafe.Pointer, to format.Format, src unsafe.Pointer, from format.Format, n int) {
	for i := range n {
		to.Store(dst, i, from.Load(src, i))
	}
}
