package checkpoint

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// This file checks that a model has each name once, and that its shards agree with its index.

// add reads the header of a file, and makes it m's last shard.
func (m *Model) add(path string, opened Opened) (err error) {
	s := &Shard{Path: path, closer: opened}
	m.Shards = append(m.Shards, s) // even after an error, so that m.Close closes it
	s.File, err = Read(opened, opened.Size)
	if err != nil {
		return err
	}
	s.skipSums = s.Stamp == nil
	s.scratch = m.scratch
	maps.Copy(m.Meta, s.header.Meta)
	if err := s.checkHeaderSum(); err != nil {
		return err
	}
	for _, t := range s.Tensors {
		if earlier, isTaken := m.Tensors[t.Name]; isTaken {
			return Errorf("it has tensor %q, which is in %s already", t.Name, filepath.Base(earlier.Shard.Path))
		}
		m.Tensors[t.Name] = Located{t, s}
	}
	return nil
}

// addShards adds the files that an index lists. They must hold exactly the tensors that it lists.
func (m *Model) addShards(a Access, opened Opened) error {
	index, err := safetensors.ReadIndex(opened, opened.Size)
	if err != nil {
		return cmp.Or(otherKind(opened, opened.Size), err)
	}
	shards := shardSet{model: m, access: a, byPath: map[string]*Shard{}}
	for _, entry := range index.Entries {
		s, err := shards.shardOf(entry)
		if err != nil {
			return err
		}
		if m.Tensors[entry.Tensor].Shard != s {
			return s.Blame(Errorf("it lacks tensor %q, which the index puts there", entry.Tensor))
		}
		// This is checked before the next shard is read, so that shards cannot fill memory with unlisted tensors.
		if len(m.Tensors) > len(index.Entries) {
			return m.blameUnlisted(index)
		}
	}
	maps.Copy(m.Meta, index.Meta)
	return nil
}

// A shardSet is the shards that an index has named so far.
type shardSet struct {
	model  *Model
	access Access
	byPath map[string]*Shard // an index may spell one path in several ways
}

// shardOf returns the shard that an entry names, and first adds it to the model if it is new.
func (set *shardSet) shardOf(entry safetensors.IndexEntry) (*Shard, error) {
	m := set.model
	// Only the name is checked: in a Hugging Face cache every file is a link out of the folder.
	if !filepath.IsLocal(strings.ReplaceAll(entry.File, `\`, "/")) {
		return nil, Errorf("it puts tensor %q in %q, which is outside its folder", entry.Tensor, entry.File)
	}
	path := filepath.Join(filepath.Dir(m.Path), entry.File)
	if known, isKnown := set.byPath[path]; isKnown {
		return known, nil
	}
	opened, err := Open(set.access, path)
	if err != nil { // not wrapped: callers take fs.ErrNotExist to mean that there is no model
		return nil, blame(path, Errorf("the index puts tensor %q there: %v", entry.Tensor, err))
	}
	if err := m.add(path, opened); err != nil {
		return nil, blame(path, err)
	}
	added := m.Shards[len(m.Shards)-1]
	set.byPath[path] = added
	return added, nil
}

// blameUnlisted returns the error of the first tensor that the index does not list.
func (m *Model) blameUnlisted(index *safetensors.Index) error {
	isListed := make(map[string]bool, len(index.Entries))
	for _, entry := range index.Entries {
		isListed[entry.Tensor] = true
	}
	for t := range m.All {
		if !isListed[t.Name] {
			return t.Shard.Blame(Errorf("it has tensor %q, which the index does not list", t.Name))
		}
	}
	return nil
}
