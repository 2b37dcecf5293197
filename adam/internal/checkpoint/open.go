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

// An Opener opens a regular file.
type Opener func(path string) (Opened, error)

var errDirectory = fmt.Errorf("%w, but a directory", atomicfile.ErrNotRegular)

// Open is the [Opener] of this machine's files.
func Open(path string) (Opened, error) {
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
