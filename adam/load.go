package adam

import (
	"cmp"
	"io"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
)

// LoadOptions are the settings of [Optimizer.Load].
type LoadOptions struct {
	_ struct{}
	// Convert accepts values and moments of another precision. It rounds them to nearest
	// even, and drops or makes master copies. The rules and AMSGrad must still match.
	Convert bool
}

// LoadFile restores every parameter's value and state, and the seed, from a file
// that [Optimizer.SaveFile] wrote or that PyTorch wrote under the same names.
// Add the parameters first. It returns the meta that was saved. A parameter
// with no Shape is from then on saved with the file's.
//
// The whole file is verified before anything changes, and is then read into
// place. Only an I/O failure in that second pass, or a file that is rewritten
// during the load, can leave changes. Each is an error, and then steps and saves
// fail until a load succeeds.
func (o *Optimizer) LoadFile(path string) (meta map[string]string, err error) {
	if err := o.agree("LoadFile", o.bindValues(), nil); err != nil {
		return nil, err
	}
	path = o.split.path(path)
	f, err := o.split.open(path)
	if err == nil {
		defer f.Close()
		meta, err = o.load(f, f.Size, LoadOptions{})
	}
	return meta, fileError("loading", path, err)
}

// Load is [Optimizer.LoadFile] for a checkpoint of the given size that r holds.
func (o *Optimizer) Load(r io.ReaderAt, size int64, opts LoadOptions) (meta map[string]string, err error) {
	if err = o.bindValues(); r == nil && o.split.hasFiles() {
		err = errorf(ErrConfig, "the reader is nil")
	}
	if err := o.agree("Load", err, func(c *ranks.Call) { c.Flag("Convert", opts.Convert) }); err != nil {
		return nil, err
	}
	r, size = o.split.source(r, size)
	meta, err = o.load(r, size, opts)
	return meta, fileError("loading", "a checkpoint", err)
}

func (o *Optimizer) load(source io.ReaderAt, size int64, opts LoadOptions) (map[string]string, error) {
	file, err := checkpoint.Read(source, size)
	if err != nil {
		return nil, err
	}
	m, err := o.match(file, opts)
	if err != nil {
		return nil, err
	}
	all, counts := make([]restoration, len(o.slots)), make([]int64, len(o.slots))
	for i, s := range o.slots {
		if all[i], counts[i], err = m.restoration(file, s); err != nil {
			break
		}
	}
	if damaged := file.Verify(true); damaged != nil || err != nil { // damage explains a number that is wrong
		return nil, cmp.Or(damaged, err)
	}

	var withMoments, withMaster []*slot
	for i, r := range all {
		if counts[i] != noCount {
			r.steps, withMoments = counts[i], append(withMoments, r.slot)
		} else if r.dropMoments(); r.needsMaster() {
			withMaster = append(withMaster, r.slot)
		} else {
			r.Arrays[kernel.Master] = nil
		}
	}
	o.prepareState(withMoments)
	o.allocate(withMaster, lacksMaster)
	err = o.restoreAll(all, tornWeights|tornState, func(i int, room *scratch) error { return all[i].restore(room) }, file.Unchanged)
	if err != nil {
		return nil, err
	}
	if file.Stamp != nil {
		o.opts.Seed = file.Stamp.Seed
	}
	return file.TakeMeta(), nil
}

func lacksMaster(s *slot, b rule.Array) bool {
	return b.Role == kernel.Master && s.Arrays[b.Role] == nil
}

const (
	// noCount is the step count of a parameter for which a file has no moments.
	noCount = -1
	// maxSavedCount is where the float in which PyTorch keeps a count stops being exact.
	maxSavedCount = 1 << 53
)

// restoration verifies what the file has for s.
func (m *matching) restoration(file *checkpoint.File, s *slot) (r restoration, count int64, err error) {
	r.slot = s
	r.from[rule.Value], r.from[kernel.Master] = file.Reader(m.found[place{s, ""}]), file.Reader(m.found[place{s, kernel.MasterArray.Suffix}])
	if shape := r.from[rule.Value].Shape; len(shape) != 1 { // one dimension may only mean that it was saved with no Shape
		r.valueShape = shape
	}
	if !m.withMoments[s] {
		return r, noCount, r.verify()
	}
	n := 1.0 // for a file that keeps no count
	if r.count = file.Reader(m.found[place{s, stepSuffix}]); r.count != nil {
		f, _ := formatIn(r.count.Tensor)
		if err := r.count.Verify(func(b []byte) error { n = f.Load(address(b), 0); return nil }); err != nil {
			return r, 0, err
		}
	}
	switch {
	case !(n >= 0 && n < maxSavedCount) || n != float64(int64(n)):
		return r, 0, checkpoint.Errorf("tensor %q is %v; a step count is a whole number from 0 to below 2^53", s.name+stepSuffix, n)
	case n == 0 && m.stamp == nil && s.Kernel.Rule == rule.Adam: // PyTorch's Adam has no state before its first step
		return r, noCount, r.verify()
	}
	for _, b := range s.Kernel.Rule.State {
		r.from[b.Role] = file.Reader(m.found[place{s, b.Suffix}])
	}
	return r, int64(n), r.verify()
}
