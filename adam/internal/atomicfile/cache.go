package atomicfile

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/simdop/simdop/adam/internal/fault"
)

// ErrShared is a path that leads to a file which a cache stores under the hash of its content.
// Every snapshot with that content links to the one file, so replacing it would change them all.
var ErrShared = fault.Errorf(fault.ErrConfig, "it is a cache's file, which others may share; save outside the cache")

// otherCaches matches the files of git-annex, of DVC, and of Ollama and OCI images.
var otherCaches = regexp.MustCompile(`/(\.git/annex/objects/|\.dvc/cache/|blobs/sha256[-/])`)

// isInCache reports whether path, as it is spelled, names a file that a cache stores by its content.
func isInCache(path string) bool {
	absolute, err := filepath.Abs(path)
	if err != nil { // the working directory is gone
		absolute = path
	}
	return isHuggingFaceBlob(path) || isHuggingFaceBlob(absolute) || otherCaches.MatchString(filepath.ToSlash(absolute))
}

// isHuggingFaceBlob goes by the layout that a cached model, data set and space all have:
// "blobs" has files with no extension, and "snapshots" beside it has the links to them.
func isHuggingFaceBlob(path string) bool {
	dir, name := filepath.Split(path)
	// Not filepath.Dir, which would cancel "link/.." without following the link.
	parent, folder := filepath.Split(strings.TrimRight(filepath.ToSlash(dir), "/"))
	if folder != "blobs" || filepath.Ext(name) != "" {
		return false
	}
	snapshots, err := os.Stat(parent + "snapshots")
	return err == nil && snapshots.IsDir()
}
