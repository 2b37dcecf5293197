package checkpoint

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"path/filepath"
	"strings"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// This file checks that a model has each name once, and that its shards agree with its index.

// A register has the place of each of a model's tensors. Its 15 to 30 bytes are all the memory
// that the checks take for a tensor.
type register map[digest]place

// A digest stands for a name. Among a million names, two share one in about 3 runs of 10^8,
// and the model is then refused. It is bytes so that a register needs no padding.
type digest [8]byte

var digestSeed = maphash.MakeSeed() // random, so that no names can be made to collide

func digestOf(name string) (d digest) {
	binary.LittleEndian.PutUint64(d[:], maphash.String(digestSeed, name))
	return d
}

// A place is the number of a shard in [Model.Shards], and the bit indexed.
type place uint32

// indexed is set once the index has listed the tensor.
const indexed place = 1 << 31

// add checks a file, and makes it m's last shard.
func (m *Model) add(path string, opened Opened) (err error) {
	s := &Shard{Path: path, closer: opened}
	m.Shards = append(m.Shards, s)
	s.File, err = skim(opened, opened.Size)
	if err != nil {
		return err
	}
	s.skipSums = s.Stamp == nil
	s.scratch = m.scratch
	maps.Copy(m.Meta, s.header.Meta)
	return s.checkHeaderSum()
}

// enterLast enters the tensors of m's last shard in names.
func (m *Model) enterLast(names register) error {
	last := place(len(m.Shards) - 1)
	s := m.Shards[last]
	for t, err := range s.header.All() {
		if err != nil {
			return err
		}
		name := digestOf(t.Name)
		earlier, isTaken := names[name]
		if isTaken && earlier == last {
			return safetensors.Twice(safetensors.TheHeader, t.Name)
		}
		if isTaken {
			return Errorf("it has tensor %q, which is in %s already", t.Name, filepath.Base(m.Shards[earlier&^indexed].Path))
		}
		names[name] = last
		s.sizes |= t.DType.Size()
	}
	return nil
}

// addOnlyFile adds the file of a model that has no index.
func (m *Model) addOnlyFile(opened Opened) error {
	if err := m.add(m.Path, opened); err != nil {
		return err
	}
	return m.enterLast(make(register, m.Shards[0].header.Len))
}

// addShards adds the files that an index lists. They must hold exactly the tensors that it lists.
func (m *Model) addShards(a Access, opened Opened) error {
	index, err := safetensors.SkimIndex(opened, opened.Size)
	if err != nil {
		return cmp.Or(otherKind(opened, opened.Size), err)
	}
	shards := shardSet{model: m, access: a, names: make(register, index.Len), byFile: map[string]place{}, byPath: map[string]place{}}
	for entry, err := range index.All() {
		if err != nil {
			return err
		}
		if err := shards.checkEntry(entry); err != nil {
			return err
		}
	}
	maps.Copy(m.Meta, index.Meta)
	if len(shards.names) > index.Len {
		return shards.blameUnlisted()
	}
	return nil
}

// A shardSet is the shards that an index has named so far.
type shardSet struct {
	model  *Model
	access Access
	names  register
	byFile map[string]place // as the index spells it
	byPath map[string]place
}

// checkEntry fails unless the tensor is where the index puts it.
func (set *shardSet) checkEntry(entry *safetensors.IndexEntry) error {
	want, isKnown := set.byFile[entry.File]
	if !isKnown {
		file := strings.Clone(entry.File) // the entry is only lent
		var err error
		if want, err = set.open(file, entry.Tensor); err != nil {
			return err
		}
		set.byFile[file] = want
	}
	name := digestOf(entry.Tensor)
	got, found := set.names[name]
	if got&indexed != 0 {
		return safetensors.Twice(safetensors.TheIndex, entry.Tensor)
	}
	if !found || got != want {
		return set.model.Shards[want].Blame(Errorf("it lacks tensor %q, which the index puts there", entry.Tensor))
	}
	set.names[name] = got | indexed
	return nil
}

// open adds the file of a tensor to the model, unless it is there under another spelling.
func (set *shardSet) open(file, tensor string) (place, error) {
	m := set.model
	// Only the name is checked: in a Hugging Face cache every file is a link out of the folder.
	if !filepath.IsLocal(strings.ReplaceAll(file, `\`, "/")) {
		return 0, Errorf("it puts tensor %q in %q, which is outside its folder", tensor, file)
	}
	path := filepath.Join(filepath.Dir(m.Path), file)
	if known, isKnown := set.byPath[path]; isKnown {
		return known, nil
	}
	opened, err := Open(set.access, path)
	if err != nil { // not wrapped: callers take fs.ErrNotExist to mean that there is no model
		return 0, blame(path, Errorf("the index puts tensor %q there: %v", tensor, err))
	}
	set.byPath[path] = place(len(m.Shards))
	if err := m.add(path, opened); err != nil {
		return 0, blame(path, err)
	}
	return set.byPath[path], blame(path, m.enterLast(set.names))
}

// blameUnlisted returns the error of the first tensor that the index does not list.
func (set *shardSet) blameUnlisted() error {
	for _, s := range set.model.Shards {
		for t, err := range s.header.All() {
			if err != nil {
				return s.Blame(err)
			}
			if set.names[digestOf(t.Name)]&indexed == 0 {
				return s.Blame(Errorf("it has tensor %q, which the index does not list", t.Name))
			}
		}
	}
	return nil
}
