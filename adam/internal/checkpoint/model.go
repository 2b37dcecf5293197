package checkpoint

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/simdop/simdop/adam/internal/fault"
)

// A Model is the weights of a model, in one file or in shards.
type Model struct {
	Path    string // of its one file, or of its index
	Shards  []*Shard
	Tensors map[string]Located // of all its files
	// Meta is the metadata of all its files. There, a name that the writer dropped as a
	// duplicate leads to the name that it kept.
	Meta map[string]string

	scratch *Scratch // which the shards share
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

// Explain makes an error of loading m, if there is one, ready for the user.
func (m *Model) Explain(err error) error {
	if inFile, ok := errors.AsType[*PathError](err); ok {
		return fault.InFile("loading", inFile.Path, inFile.Err)
	}
	return fault.InFile("loading", m.Path, err)
}

// OpenModel finds the model that a path stands for, and reads the header of its file, or those of
// the shards that its index lists. The error is ready for the user.
func OpenModel(a Access, path string) (*Model, error) {
	path, err := a.OnRoot(func() (string, error) {
		file, err := findModel(path)
		return file, fault.InFile("loading", path, err)
	})
	if err != nil {
		return nil, err
	}
	m := &Model{Path: path, Tensors: map[string]Located{}, Meta: map[string]string{}, scratch: new(Scratch)}
	opened, err := Open(a, path)
	switch {
	case err != nil:
	case isIndex(path):
		defer opened.Close()
		err = m.addShards(a, opened)
	default:
		err = m.add(path, opened)
	}
	if err != nil {
		_ = m.Close()
		return nil, m.Explain(err)
	}
	return m, nil
}

// All yields every tensor: shard by shard, and in the order of their data.
func (m *Model) All(yield func(Located) bool) {
	for _, s := range m.Shards {
		for _, t := range s.Tensors {
			if !yield(Located{t, s}) {
				return
			}
		}
	}
}

// Close closes every file.
func (m *Model) Close() (err error) {
	for _, s := range m.Shards {
		err = cmp.Or(err, s.closer.Close())
	}
	return err
}

// Find returns the tensor that has a name, or is tied to it.
func (m *Model) Find(name string) (Located, bool) {
	t, found := m.Tensors[name]
	if kept, isTied := m.Meta[name]; isTied && !found {
		t, found = m.Tensors[kept]
	}
	return t, found
}

// Verify ends the first pass over each file, as [File.Verify] does.
func (m *Model) Verify() error { return m.eachFile(func(f *File) error { return f.Verify(false) }) }

// Unchanged is [File.Unchanged] for each file.
func (m *Model) Unchanged() error { return m.eachFile((*File).Unchanged) }

func (m *Model) eachFile(do func(*File) error) error {
	for _, s := range m.Shards {
		if err := do(s.File); err != nil {
			return s.Blame(err)
		}
	}
	return nil
}

// NeedsInPlace reports whether m is in shards, and the file at path is one of them or their index.
func (m *Model) NeedsInPlace(path string) bool {
	file, err := os.Stat(path)
	if err != nil || !isIndex(m.Path) {
		return false
	}
	isFile := func(other string) bool {
		info, _ := os.Stat(other)
		return os.SameFile(file, info)
	}
	return isFile(m.Path) || slices.ContainsFunc(m.Shards, func(s *Shard) bool { return isFile(s.Path) })
}
