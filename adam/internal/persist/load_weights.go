package persist

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// A Report has the names that found no partner, sorted: ours, and the file's.
type Report struct{ Missing, Unused []string }

// LoadWeights sets the values from a pretrained model. rename, which may be nil, gives our name for each of the file's.
func (f Files) LoadWeights(path string, rename func(string) string, allowMissing bool) (Report, error) {
	model, err := checkpoint.OpenModel(f.Ranks, path)
	if err != nil {
		return Report{}, err
	}
	defer model.Close()
	report, err := f.loadWeights(model, rename, allowMissing)
	return report, model.Explain(err)
}

func (f Files) loadWeights(model *checkpoint.Model, rename func(string) string, allowMissing bool) (Report, error) {
	byOurName, err := renamed(model, rename)
	call := f.Ranks.Describe("LoadWeights") // rename may differ between the ranks
	for _, s := range f.Store.Slots() {
		if t, ok := byOurName[s.Name]; ok {
			call.About(s.Name)
			call.Text("the tensor", t.Name)
		}
	}
	if err := call.Agree(err); err != nil {
		return Report{}, err
	}
	all, report := f.pair(model, byOurName)
	if len(report.Missing) > 0 && !allowMissing {
		return report, checkpoint.Errorf("it lacks %s; rename its tensors, or set AllowMissing", someOf(report.Missing))
	}
	for _, r := range all {
		if err := checkWeights(r.Slot, r.from[rule.Value].Tensor); err != nil {
			return report, r.blame(err)
		}
	}
	for _, r := range all {
		if err := r.verify(); err != nil {
			return report, err
		}
	}
	if err := model.Verify(); err != nil {
		return report, err
	}
	f.makeMasters(all)
	for _, r := range all {
		noteLoadedName(r.Slot, byOurName[r.Name])
	}
	return report, f.restore(all, store.TornWeights, model.Unchanged)
}

// pair gives each slot its tensor.
func (f Files) pair(model *checkpoint.Model, byOurName map[string]origin) (all []restoration, report Report) {
	unused := maps.Clone(model.Tensors)
	for _, s := range f.Store.Slots() {
		t, ok := byOurName[s.Name]
		if !ok {
			report.Missing = append(report.Missing, s.Name)
			continue
		}
		r := restoration{Slot: s, shape: t.Shape, file: t.Shard}
		r.from[rule.Value] = t.Shard.Reader(t.Tensor)
		delete(unused, t.Name)
		// A checkpoint has the weights in its master copies.
		master, found := model.Tensors[t.Name+masterSuffix]
		if found && isMasterOf(master.Tensor, t.Tensor) && f.Store.Named(s.Name+masterSuffix) == nil {
			r.from[kernel.Master] = master.Shard.Reader(master.Tensor)
			delete(unused, master.Name)
		}
		all = append(all, r)
	}
	slices.Sort(report.Missing)
	report.Unused = slices.Sorted(maps.Keys(unused))
	return all, report
}

func isMasterOf(master, t *checkpoint.Tensor) bool {
	f, _ := checkpoint.FormatOf(t)
	has16Bits := f.IsFloat() && f.Size() == 2
	return has16Bits && string(master.DType) == format.Float32.DType() && master.Elements() == t.Elements()
}

// An origin is a model's tensor, and the name by which it was found: its own, or one that is tied to it.
type origin struct {
	checkpoint.Located
	foundAs string
}

// renamed returns a model's tensors by our names. A tied name counts where no tensor has it.
func renamed(model *checkpoint.Model, rename func(string) string) (map[string]origin, error) {
	if rename == nil {
		rename = func(name string) string { return name }
	}
	byOurName := map[string]origin{}
	for _, name := range slices.Sorted(maps.Keys(model.Tensors)) {
		t := model.Tensors[name]
		ours := rename(name)
		if other, taken := byOurName[ours]; taken {
			return nil, t.Shard.Blame(checkpoint.Errorf("tensors %q and %q are both renamed to %q", other.Name, name, ours))
		}
		if ours != "" {
			byOurName[ours] = origin{t, name}
		}
	}
	for _, dropped := range slices.Sorted(maps.Keys(model.Meta)) {
		kept, found := model.Find(dropped)
		if !found || kept.Name == dropped {
			continue
		}
		ours := rename(dropped)
		if _, taken := byOurName[ours]; ours != "" && !taken {
			byOurName[ours] = origin{kept, dropped}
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

func checkWeights(s *store.Slot, t *checkpoint.Tensor) error {
	if t.DType.IsNarrowFloat() {
		return checkpoint.Errorf("tensor %q is %s, a float of 8 bits or fewer; such a model's scales are other tensors, so read it with package weights and apply them", t.Name, t.DType)
	}
	if t.Elements() != int64(s.Len) || s.Shape != nil && !slices.Equal(t.Shape, s.FileShape()) {
		transposed := s.FileShape()
		slices.Reverse(transposed)
		advice := ""
		if slices.Equal(t.Shape, transposed) {
			advice = ", which is its transpose; read it with package weights"
		}
		return checkpoint.Errorf("tensor %q has the shape %v, and %q has %v%s", t.Name, t.Shape, s.Name, s.FileShape(), advice)
	}
	return checkpoint.CheckType(t, s.Kernel.Value)
}
