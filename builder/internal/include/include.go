// Package include holds the headers that ops include, so that an installed
// command carries them.
package include

import (
	"embed"
	"io/fs"
	"path/filepath"

	"github.com/simdop/simdop/builder/internal/output"
)

// FS has simdop/op.h, simdop/vec.h and each target's vector header.
//
//go:embed simdop
var FS embed.FS

// Alone has the directory alone, for an op that stands alone. In it, first has the headers that come before the
// compiler's, fallback those that stand in for a C library that it lacks, and runtime the functions that simdop supplies.
//
//go:embed alone
var Alone embed.FS

// UnsignedChar is C that must come first wherever plain char is made unsigned.
//
//go:embed unsigned_char.h
var UnsignedChar string

// Write puts the headers of [FS] in dir, in place of any that are there.
func Write(dir string) error {
	var files []output.File
	err := fs.WalkDir(FS, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := FS.ReadFile(path)
		files = append(files, output.File{Path: filepath.Join(dir, path), Content: content, Mode: 0o666})
		return err
	})
	if err != nil {
		return err
	}
	return output.Write(files, func([]byte) bool { return true })
}
