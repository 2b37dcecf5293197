package adam

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/ranks"
	"github.com/simdop/simdop/adam/internal/rule"
)

// WeightOptions are the settings of [Optimizer.LoadWeights].
type WeightOptions struct {
	_            struct{}
	Rename       func(name string) string // from the file's name to ours; "" leaves the tensor unused
	AllowMissing bool                     // a parameter that the file lacks keeps its value
}

// A WeightReport tells what [Optimizer.LoadWeights] found no partner for.
type WeightReport struct {
	_               struct{}
	Missing, Unused []string // our names, and the file's; sorted
}

// LoadWeights sets values and buffers from a pretrained model, and leaves moments and
// step counts alone. path is a safetensors file, a model.safetensors.index.json, or a
// directory that has model.safetensors, that index, or only one other model.
//
// Floats of 16, 32 and 64 bits load into one another, and integers and bools need their
// own type. 8-bit floats are refused, since their scales are other tensors. A Shape that
// is given must match; without one, later saves have the file's.
//
// A tensor that no parameter wants is only reported. The report is whole even when a
// missing tensor is the error. As with [Optimizer.LoadFile], an error changes nothing,
// unless a file fails or changes after it was verified.
func (o *Optimizer) LoadWeights(path string, opts WeightOptions) (WeightReport, error) {
	if err := o.agree("LoadWeights", o.bindValues(), func(c *ranks.Call) { c.Flag("AllowMissing", opts.AllowMissing) }); err != nil {
		return WeightReport{}, err
	}
	path, err := o.split.findModel(path)
	if err != nil {
		return WeightReport{}, err
	}
	var report WeightReport
	model, err := checkpoint.OpenModel(o.split.open, path)
	if err == nil {
		defer model.Close()
		report, err = o.loadWeights(model, opts)
	}
	if inFile, ok := errors.AsType[*checkpoint.PathError](err); ok {
		path, err = inFile.Path, inFile.Err
	}
	return report, fileError("loading", path, err)
}

func (o *Optimizer) loadWeights(model *checkpoint.Model, opts WeightOptions) (report WeightReport, err error) {
	byOurName, err := renamed(model, opts.Rename)
	if err != nil && o.split != nil {
		err = errorf(ErrCheckpoint, "%v", err) // a kind that other ranks can hear of
	}
	err = o.agree("LoadWeights", err, func(c *ranks.Call) { // Rename may differ
		for _, s := range o.slots {
			if t, ok := byOurName[s.name]; ok {
				c.Subject = s.name
				c.Text("the tensor", t.Name)
			}
		}
	})
	if err != nil {
		return report, err
	}
	var all []restoration
	var shards []*checkpoint.Shard // of each restoration
	unused := maps.Clone(model.Tensors)
	for _, s := range o.slots {
		t, ok := byOurName[s.name]
		if !ok {
			report.Missing = append(report.Missing, s.name)
			continue
		}
		r := restoration{slot: s, valueShape: t.Shape}
		r.from[rule.Value] = t.Shard.Reader(t.Tensor)
		delete(unused, t.Name)
		// A checkpoint has the weights in its master copies.
		if master := model.Tensors[t.Name+kernel.MasterArray.Suffix]; isMasterOf(master, t) && o.byName[s.name+kernel.MasterArray.Suffix] == nil {
			r.from[kernel.Master] = master.Shard.Reader(master.Tensor)
			delete(unused, master.Name)
		}
		all, shards = append(all, r), append(shards, t.Shard)
	}
	slices.Sort(report.Missing)
	if report.Unused = slices.Sorted(maps.Keys(unused)); len(report.Missing) > 0 && !opts.AllowMissing {
		return report, checkpoint.Errorf("it lacks %s; rename its tensors, or set AllowMissing", someOf(report.Missing))
	}

	for i, r := range all {
		if err := shards[i].Blame(r.checkWeights(r.from[rule.Value].Tensor)); err != nil {
			return report, err
		}
	}
	for i, r := range all {
		if err := shards[i].Blame(r.verify()); err != nil {
			return report, err
		}
	}
	if err := eachShard(model, func(f *checkpoint.File) error { return f.Verify(false) }); err != nil {
		return report, err
	}

	var withMaster []*slot
	for _, r := range all {
		if r.needsMaster() {
			withMaster = append(withMaster, r.slot)
		} else if !r.hasMoments {
			r.Arrays[kernel.Master] = nil
		}
	}
	o.allocate(withMaster, lacksMaster)
	return report, o.restoreAll(all, tornWeights,
		func(i int, room *scratch) error { return shards[i].Blame(all[i].restore(room)) },
		func() error { return eachShard(model, (*checkpoint.File).Unchanged) })
}

func eachShard(model *checkpoint.Model, do func(*checkpoint.File) error) error {
	for _, s := range model.Shards {
		if err := do(s.File); err != nil {
			return s.Blame(err)
		}
	}
	return nil
}

func isMasterOf(master, t checkpoint.Located) bool {
	f, _ := formatIn(t.Tensor)
	return master.Tensor != nil && string(master.DType) == format.Float32.DType() && f.IsFloat() && f.Size() == 2 && master.Elements() == t.Elements()
}

// renamed returns a model's tensors by our names. A tied name counts where no tensor has it.
func renamed(model *checkpoint.Model, rename func(string) string) (map[string]checkpoint.Located, error) {
	if rename == nil {
		rename = func(name string) string { return name }
	}
	byOurName := map[string]checkpoint.Located{}
	for _, name := range slices.Sorted(maps.Keys(model.Tensors)) {
		ours, t := rename(name), model.Tensors[name]
		if other, taken := byOurName[ours]; taken {
			return nil, t.Shard.Blame(checkpoint.Errorf("tensors %q and %q are both renamed to %q", other.Name, name, ours))
		} else if ours != "" {
			byOurName[ours] = t
		}
	}
	for _, dropped := range slices.Sorted(maps.Keys(model.Tied)) {
		kept, ok := model.Tensors[model.Tied[dropped]]
		if _, present := model.Tensors[dropped]; ok && !present {
			if ours := rename(dropped); ours != "" && byOurName[ours].Tensor == nil {
				byOurName[ours] = kept
			}
		}
	}
	return byOurName, nil
}

// someOf lists the first few names.
func someOf(names []string) string {
	const few = 3
	var shown []string
	for _, name := range names[:min(few, len(names))] {
		shown = append(shown, brief.Sprintf("%q", name))
	}
	if len(names) > few {
		return strings.Join(shown, ", ") + " and " + strconv.Itoa(len(names)-few) + " more"
	}
	return strings.Join(shown, ", ")
}

func (s *slot) checkWeights(t *checkpoint.Tensor) error {
	if t.DType.IsNarrowFloat() {
		return checkpoint.Errorf("tensor %q is %s, a float of 8 bits or fewer; such a model's scales are other tensors, so dequantize it to 16 bits or more first", t.Name, t.DType)
	}
	if t.Elements() != int64(s.Len) || s.shape != nil && !slices.Equal(t.Shape, s.fileShape()) {
		advice, reversed := "", s.fileShape()
		if slices.Reverse(reversed); slices.Equal(t.Shape, reversed) {
			advice = ", which is its transpose"
		}
		return checkpoint.Errorf("tensor %q has the shape %v, and %q has %v%s", t.Name, t.Shape, s.name, s.fileShape(), advice)
	}
	if from, ok := formatIn(t); !ok || from != s.Kernel.Value && (!from.IsFloat() || !s.Kernel.Value.IsFloat()) {
		return checkpoint.Errorf("tensor %q is %s, which does not load into the %v of %q", t.Name, t.DType, s.Kernel.Value, s.name)
	}
	return nil
}

// SaveOptions are the settings of [Optimizer.SaveWeights].
type SaveOptions struct {
	_      struct{}
	Rename func(name string) string // from our name to the file's; "" leaves the tensor out
}

// SaveWeights writes the values and buffers, with no state, as one safetensors file that
// PyTorch and transformers load. It replaces a file as [Optimizer.SaveFile] does.
func (o *Optimizer) SaveWeights(path string, opts SaveOptions) error {
	return o.save("SaveWeights", func() error { return o.saveWeights(path, opts) })
}

func (o *Optimizer) saveWeights(path string, opts SaveOptions) error {
	c, ours := new(checkpoint.Snapshot), map[string]string{}
	for i, s := range o.slots {
		name := s.name
		if opts.Rename != nil {
			name = opts.Rename(name)
		}
		if name == "" {
			continue
		}
		if other, taken := ours[name]; taken {
			return errorf(ErrName, "saving %s: %q and %q are both renamed to %q", path, other, s.name, name)
		}
		if err := validateName(name, rule.None, nil); err != nil {
			return about(name, err)
		}
		ours[name] = s.name
		if err := o.addBuffer(c, i, name, rule.Value); err != nil {
			return fileError("saving", path, err)
		}
	}
	return o.writeFile(path, c, c.Seal(map[string]string{"format": "pt"}, nil))
}
