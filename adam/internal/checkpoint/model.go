package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// What transformers calls a model's one file, and the index of its shards.
const (
	modelName = "model.safetensors"
	indexName = modelName + ".index.json"
)

// A Model is the weights of a model, in one file or in shards.
type Model struct {
	Path    string // of the one file, or of the index
	Shards  []*Shard
	Tensors map[string]Located
	// Tied has the names that a writer has dropped, each with the name of the tensor that it kept.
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

// OpenModel reads the headers of a safetensors file, of the shards that an index
// lists, or of either in a directory. Every error is a [PathError].
func OpenModel(open Opener, path string) (*Model, error) {
	m := &Model{Path: path, Tensors: map[string]Located{}, Tied: map[string]string{}}
	opened, err := open(path)
	if errors.Is(err, ErrDirectory) {
		opened, err = m.openIn(open, path)
	}
	switch {
	case err != nil:
		err = blame(m.Path, err)
	case strings.EqualFold(filepath.Ext(m.Path), ".json"):
		defer opened.Close()
		err = m.addShards(open, opened)
	default:
		err = blame(m.Path, m.add(m.Path, opened))
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Model) openIn(open Opener, dir string) (Opened, error) {
	for _, name := range []string{modelName, indexName} {
		if opened, err := open(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			m.Path = filepath.Join(dir, name)
			return opened, err
		}
	}
	return Opened{}, Errorf("the directory has neither %s nor %s; a PyTorch pickle, such as pytorch_model.bin, must be converted first", modelName, indexName)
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
	if s.File, err = Read(opened, opened.Size); err != nil {
		return err
	}
	s.unsummed = s.Stamp == nil
	for _, t := range s.Tensors {
		if earlier, ok := m.Tensors[t.Name]; ok {
			return Errorf("it has tensor %q, which is in %s already", t.Name, filepath.Base(earlier.Shard.Path))
		}
		m.Tensors[t.Name] = Located{t, s}
	}
	maps.Copy(m.Tied, s.header.Meta)
	return nil
}

type index struct {
	Metadata  map[string]any    `json:"metadata"`
	WeightMap map[string]string `json:"weight_map"`
}

func readIndex(opened Opened) (x index, err error) {
	if opened.Size > safetensors.MaxHeader {
		return x, Errorf("the index has %d bytes, and the limit is %d", opened.Size, safetensors.MaxHeader)
	}
	text := make([]byte, opened.Size)
	if _, err := io.ReadFull(io.NewSectionReader(opened, 0, opened.Size), text); err != nil {
		return x, changedIfShort(err)
	}
	switch err := json.Unmarshal(bytes.TrimPrefix(text, []byte(byteOrderMark)), &x); {
	case err != nil:
		if other := otherKind(opened, opened.Size); other != nil {
			return x, other
		}
		return x, Errorf("the index is not JSON in UTF-8, with a weight_map from tensors to files: %v", err)
	case x.WeightMap == nil:
		return x, Errorf("it has no weight_map, so it is no index of shards")
	}
	return x, nil
}

// addShards adds the files that an index lists. They must hold what it says, and no more.
func (m *Model) addShards(open Opener, opened Opened) error {
	x, err := readIndex(opened)
	if err != nil {
		return blame(m.Path, err)
	}
	pathOf := func(tensor string) string { return filepath.Join(filepath.Dir(m.Path), x.WeightMap[tensor]) }
	added := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(x.WeightMap)) {
		// Judged by its name alone: in a Hugging Face cache every file is a link that leads out.
		if file := x.WeightMap[name]; !filepath.IsLocal(strings.ReplaceAll(file, `\`, "/")) {
			return blame(m.Path, Errorf("it puts tensor %q in %q, which is outside its folder", name, file))
		}
		path := pathOf(name)
		if !added[path] {
			added[path] = true
			shard, err := open(path)
			if err != nil { // a fault of the model, which must not pass for there being no model
				return blame(path, Errorf("the index puts tensor %q there: %v", name, err))
			}
			if err := m.add(path, shard); err != nil {
				return blame(path, err)
			}
		}
		if found, ok := m.Tensors[name]; !ok || found.Shard.Path != path {
			return blame(path, Errorf("it lacks tensor %q, which the index puts there", name))
		}
	}
	for _, s := range m.Shards {
		for _, t := range s.Tensors {
			if _, ok := x.WeightMap[t.Name]; !ok {
				return s.Blame(Errorf("it has tensor %q, which the index does not list", t.Name))
			}
		}
	}
	for dropped, kept := range x.Metadata {
		if kept, ok := kept.(string); ok {
			m.Tied[dropped] = kept
		}
	}
	return nil
}
