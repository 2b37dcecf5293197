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
	Tensors map[string]Located // those that have been listed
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
	sizes  int // the sizes of its tensors' elements, each of which is one bit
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

// OpenModel is [SkimModel] that lists every tensor.
func OpenModel(a Access, path string) (*Model, error) {
	m, err := SkimModel(a, path)
	if err != nil {
		return nil, err
	}
	if err := m.List(func(string) bool { return true }); err != nil {
		_ = m.Close()
		return nil, m.Explain(err)
	}
	return m, nil
}

// SkimModel finds the model that a path stands for, and checks the headers of its file, or of
// the shards that its index lists. It lists no tensor. The error is ready for the user.
func SkimModel(a Access, path string) (*Model, error) {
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
		err = m.addOnlyFile(opened)
	}
	if err != nil {
		_ = m.Close()
		return nil, m.Explain(err)
	}
	return m, nil
}

// All yields every tensor, listed or not. Each is only lent, for one turn of the loop.
func (m *Model) All(yield func(Located, error) bool) {
	for _, s := range m.Shards {
		for t, err := range s.header.All() {
			if !yield(Located{t, s}, s.Blame(err)) || err != nil {
				return
			}
		}
	}
}

// List adds the tensors that are wanted to m.Tensors. wanted may not keep the name.
func (m *Model) List(wanted func(name string) bool) error {
	for t, err := range m.All {
		if err != nil {
			return err
		}
		if !wanted(t.Name) {
			continue
		}
		if t.Shard.Tensors == nil { // so t is only lent
			t.Tensor = t.Clone()
		}
		m.Tensors[t.Name] = t
	}
	return nil
}

// Close closes every file.
func (m *Model) Close() (err error) {
	for _, s := range m.Shards {
		err = cmp.Or(err, s.closer.Close())
	}
	return err
}

// Find returns the listed tensor that has a name, or is tied to it.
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
