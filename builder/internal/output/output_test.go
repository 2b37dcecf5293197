package output

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

// tree lists every path below dir, with each file's content.
func tree(dir string) string {
	var found []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(filepath.Join(dir, path))
		found = append(found, path+"="+string(content))
		return nil
	})
	return strings.Join(found[1:], " ")
}

func TestAllOrNone(t *testing.T) {
	const untouched = "old=ours stale=ours theirs=mine"
	for last, want := range map[string]string{
		"z":        "new= new/sub= new/sub/a=1 old=2 theirs=mine z=3",
		"theirs":   untouched,
		"theirs/z": untouched,
		"new/sub":  untouched, // fails only once the others are written
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{"old": "ours", "stale": "ours", "theirs": "mine"} {
			testtool.Write(t, filepath.Join(dir, name), content)
		}
		file := func(name string, content []byte) File { return File{filepath.Join(dir, name), content, 0o666} }
		err := Write([]File{file("new/sub/a", []byte("1")), file("old", []byte("2")), file("stale", nil), file(last, []byte("3"))},
			func(content []byte) bool { return bytes.Equal(content, []byte("ours")) })
		if got := tree(dir); got != want || (err != nil) != (want == untouched) {
			t.Errorf("with %s last: got %s, %v; want %s", last, got, err, want)
		}
	}
}
