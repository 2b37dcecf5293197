// Package output replaces a set of files in a user's directory: all of them, or none.
package output

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// A File is what one path is to hold.
type File struct {
	Path    string
	Content []byte // nil removes the file
	Mode    fs.FileMode
}

// Write puts files in place, and the directories above them. A file that exists
// is replaced only if ours accepts its content. After an error, all is as it was.
func Write(files []File, ours func(content []byte) bool) (err error) {
	before := slices.Clone(files)
	for i, f := range files {
		if before[i].Content, err = replaceable(f.Path, ours); err != nil {
			return err
		}
	}
	var done []File
	for i, f := range files {
		if f.isSameAs(before[i].Content) {
			continue
		}
		done = append(done, missingDirs(f.Path)...)
		if err = f.put(); err != nil {
			for _, old := range slices.Backward(done) {
				_ = old.put() // the first error is the one that explains
			}
			return err
		}
		done = append(done, before[i])
	}
	return nil
}

// Check writes nothing. Its error lists the files that [Write] would change.
func Check(files []File, ours func(content []byte) bool) error {
	var outdated []string
	for _, f := range files {
		content, err := replaceable(f.Path, ours)
		if err != nil {
			return err
		}
		if !f.isSameAs(content) {
			outdated = append(outdated, f.Path)
		}
	}
	if outdated != nil {
		return fmt.Errorf("these files are out of date:\n%s", strings.Join(outdated, "\n"))
	}
	return nil
}

func (f File) isSameAs(content []byte) bool {
	return f.Content != nil && bytes.Equal(f.Content, content)
}

// replaceable returns the content at path, or nil if there is no file.
func replaceable(path string, ours func([]byte) bool) (content []byte, err error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil && info.Mode().IsRegular() {
		content, err = os.ReadFile(path)
	}
	if err == nil && !ours(content) {
		err = fmt.Errorf("%s is in the way, and simdop did not write it as it is; rename it", path)
	}
	return content, err
}

// missingDirs lists the directories above path that do not exist, outermost first.
func missingDirs(path string) []File {
	dir := filepath.Dir(path)
	if _, err := os.Lstat(dir); err == nil || dir == path {
		return nil
	}
	return append(missingDirs(dir), File{Path: dir})
}

// put renames a whole file into place: overwriting a library would crash the
// processes that have it loaded.
func (f File) put() error {
	if f.Content == nil {
		return os.Remove(f.Path)
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o777); err != nil {
		return err
	}
	return maybe.WriteFile(f.Path, f.Content, f.Mode)
}
