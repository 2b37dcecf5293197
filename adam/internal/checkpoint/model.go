package checkpoint

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"strings"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A Model is the weights of a model, in one file or in shards.
type Model struct {
	Shards  []*Shard
	Tensors map[string]Located
	// Tied maps a name that the writer dropped as a duplicate to the name that it kept.
	Tied map[string]string
}

// A Shard is one file of a model.
type Shard struct {
	*File
	Path   string
	closer io.Closer
}

// A Located is a tensor, and its file.
type Located struct {
	*Tensor
	Shard *Shard
}

// A PathError is a fault in one of a model's files.
type PathError struct {
	Path string
	Err  error
}

func (e *PathError) Error() string { return e.Path + ": " + e.Err.Error() }
func (e *PathError) Unwrap() error { return e.Err }

// Blame names s in an error, if there is one.
func (s *Shard) Blame(err error) error { return blame(s.Path, err) }

func blame(path string, err error) error {
	if err == nil {
		return nil
	}
	return &PathError{path, err}
}

// OpenModel reads the headers of a safetensors file, or of the shards that an index
// lists. Every error is a [PathError].
func OpenModel(open Opener, path string) (*Model, error) {
	opened, err := open(path)
	if err != nil {
		return nil, blame(path, err)
	}
	m := &Model{Tensors: map[string]Located{}, Tied: map[string]string{}}
	if isIndex(path) {
		defer opened.Close()
		err = m.addShards(open, path, opened)
	} else {
		err = blame(path, m.add(path, opened))
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close closes every file.
func (m *Model) Close() {
	for _, s := range m.Shards {
		_ = s.closer.Close() // it was only read
	}
}

func (m *Model) add(path string, opened Opened) (err error) {
	s := &Shard{Path: path, closer: opened}
	m.Shards = append(m.Shards, s)
	s.File, err = Read(opened, opened.Size)
	if err != nil {
		return err
	}
	s.skipSums = s.Stamp == nil
	for _, t := range s.Tensors {
		if earlier, ok := m.Tensors[t.Name]; ok {
			return Errorf("it has tensor %q, which is in %s already", t.Name, filepath.Base(earlier.Shard.Path))
		}
		m.Tensors[t.Name] = Located{t, s}
	}
	maps.Copy(m.Tied, s.header.Meta)
	return nil
}

func readIndex(opened Opened) (*safetensors.Index, error) {
	if opened.Size > safetensors.MaxHeader {
		return nil, Errorf("the index has %d bytes, and the limit is %d", opened.Size, safetensors.MaxHeader)
	}
	text := make([]byte, opened.Size)
	if _, err := io.ReadFull(io.NewSectionReader(opened, 0, opened.Size), text); err != nil {
		return nil, changedIfShort(err)
	}
	index, err := safetensors.ParseIndex(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	if err != nil {
		return nil, cmp.Or(otherKind(opened, opened.Size), err)
	}
	return index, nil
}

// addShards adds the files that an index lists. They must hold exactly the tensors that it lists.
func (m *Model) addShards(open Opener, indexPath string, opened Opened) error {
	index, err := readIndex(opened)
	if err != nil {
		return blame(indexPath, err)
	}
	added, listed := map[string]bool{}, map[string]bool{}
	for _, entry := range index.Entries {
		// Only the name is checked: in a Hugging Face cache every file is a link out of the folder.
		if !filepath.IsLocal(strings.ReplaceAll(entry.File, `\`, "/")) {
			return blame(indexPath, Errorf("it puts tensor %q in %q, which is outside its folder", entry.Tensor, entry.File))
		}
		path := filepath.Join(filepath.Dir(indexPath), entry.File)
		if !added[path] {
			added[path] = true
			shard, err := open(path)
			if err != nil { // not wrapped: callers take fs.ErrNotExist to mean that there is no model
				return blame(path, Errorf("the index puts tensor %q there: %v", entry.Tensor, err))
			}
			if err := m.add(path, shard); err != nil {
				return blame(path, err)
			}
		}
		if found, ok := m.Tensors[entry.Tensor]; !ok || found.Shard.Path != path {
			return blame(path, Errorf("it lacks tensor %q, which the index puts there", entry.Tensor))
		}
		listed[entry.Tensor] = true
	}
	for _, s := range m.Shards {
		for _, t := range s.Tensors {
			if !listed[t.Name] {
				return s.Blame(Errorf("it has tensor %q, which the index does not list", t.Name))
			}
		}
	}
	maps.Copy(m.Tied, index.Meta)
	return nil
}
