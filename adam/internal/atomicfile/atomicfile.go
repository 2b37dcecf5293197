// Package atomicfile replaces a file's content all at once or not at all.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// ErrNotRegular is a path that leads to a directory, device, pipe or socket.
var ErrNotRegular = errors.New("it is not a regular file")

// Write replaces the file at path with the output of write, or leaves it as it was. It
// writes a file beside it whose name ends in ".partial", syncs and renames.
//
// Symbolic links stay, and the file that they lead to is replaced or created, unless that is [ErrShared].
// A file that is replaced keeps its mode and, where the system allows, its owner and group.
func Write(path string, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && path != "": // a new file
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return ErrNotRegular
	default:
		mode = old.Mode() & 0o700 // private until it has the old file's group
	}
	dir, name, err := followLinks(path)
	if err != nil {
		return err
	}
	// Not os.CreateTemp, which would make a new file private whatever the umask.
	f, err := os.OpenFile(filepath.Join(dir, partialName(name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	err = write(f)
	if err == nil && old != nil {
		copyOwner(f, old)
		_ = f.Chmod(old.Mode()) // fails on file systems that have no modes
	}
	err = cmp.Or(err, f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), filepath.Join(dir, name))
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync() // makes the rename durable, on the systems that can
		_ = d.Close()
	}
	return nil
}

// followLinks returns where path leads. Unlike with [filepath.EvalSymlinks], the
// file need not exist. It refuses a way that passes through a cache's file.
func followLinks(path string) (dir, name string, err error) {
	const maxLinks = 255
	for range maxLinks {
		dir, name = filepath.Split(path)
		dir, err = filepath.EvalSymlinks(cmp.Or(dir, "."))
		if err != nil {
			return "", "", err
		}
		if isInCache(path) || isInCache(filepath.Join(dir, name)) { // the cache's own folder may be a link
			return "", "", ErrShared
		}
		target, err := os.Readlink(filepath.Join(dir, name))
		if err != nil {
			return dir, name, nil // it is no link
		}
		path = target
		if !filepath.IsAbs(target) {
			// Not filepath.Join, which would cancel "link/.." without following the link.
			path = dir + string(filepath.Separator) + target
		}
	}
	return "", "", errors.New("too many symbolic links")
}

// partialName starts with as much of name as any file system has room for.
func partialName(name string) string {
	return fmt.Sprintf("%s.%08x.partial", strings.ToValidUTF8(name[:min(len(name), 100)], ""), rand.Uint32())
}
