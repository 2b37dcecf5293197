package generate

import (
	"fmt"
	"go/build"
	"os"
	"path/filepath"

	"github.com/simdop/simdop/builder/internal/cc"
)

func (j *job) refuseInDir(path string) error {
	dir, _ := os.Stat(j.Dir) // it may be yet to be made
	parent, _ := os.Stat(filepath.Dir(path))
	if !os.SameFile(dir, parent) || !cc.IsSource(path) {
		return nil
	}
	if compiled, _ := build.Default.MatchFile(j.Dir, filepath.Base(path)); compiled {
		return fmt.Errorf("%s is in the package's directory, where go build would take it for the package's own; "+
			"move it to a subdirectory, or start it with a line //go:build ignore and a blank one", path)
	}
	return nil
}

// fromDir returns paths as seen from the package's directory.
func (j *job) fromDir(paths []string) (relative []string) {
	for _, path := range paths {
		relative = append(relative, relativePath(j.Dir, filepath.FromSlash(path)))
	}
	return relative
}

// relativePath returns the way from dir to path, with slashes.
func relativePath(dir, path string) string {
	path = resolve(path)
	if relative, err := filepath.Rel(resolve(dir), path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

// resolve follows the symbolic links in the part of path that exists, since ".."
// does not lead back through one.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	} else if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}
