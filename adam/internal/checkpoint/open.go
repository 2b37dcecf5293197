package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/simdop/simdop/adam/internal/atomicfile"
)

// An Opened is a regular file that is open for reading.
type Opened struct {
	io.ReaderAt
	io.Closer
	Size int64
}

// An Access lets a process read files that it, or only another rank, can reach.
// Each method calls its function where the files are, and returns that function's error.
type Access interface {
	// OnRoot returns find's text.
	OnRoot(find func() (string, error)) (string, error)
	// Open reads what open has opened. All ranks must make the same reads.
	Open(open func() (Opened, error)) (Opened, error)
}

// Local is the [Access] to this machine's own files.
type Local struct{}

func (Local) OnRoot(find func() (string, error)) (string, error) { return find() }
func (Local) Open(open func() (Opened, error)) (Opened, error)   { return open() }

var errDirectory = fmt.Errorf("%w, but a directory", atomicfile.ErrNotRegular)

// Open opens a regular file.
func Open(a Access, path string) (Opened, error) {
	return a.Open(func() (Opened, error) { return openHere(path) })
}

func openHere(path string) (Opened, error) {
	// Stat comes first, since opening a named pipe waits for a writer.
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return Opened{}, errDirectory
	}
	if err == nil && !info.Mode().IsRegular() {
		return Opened{}, atomicfile.ErrNotRegular
	}
	f, err := os.Open(path)
	if err != nil {
		return Opened{}, err
	}
	info, err = f.Stat()
	if err != nil {
		return Opened{}, errors.Join(err, f.Close())
	}
	return Opened{f, f, info.Size()}, nil
}
