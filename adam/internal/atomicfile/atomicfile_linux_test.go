package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func writeNew(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func stat(t *testing.T, path string) fs.FileInfo {
	info, err := os.Lstat(path)
	must(t, err)
	return info
}

func TestLinksLeadToTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	absolute, err := filepath.Abs("a/file")
	must(t, err, os.MkdirAll("a/b", 0o777), os.Symlink("a/b", "folder"))
	links := map[string]string{
		"absolute":    absolute,
		"relative":    "a/file",
		"a/sibling":   "file",
		"chained":     "a/sibling",
		"folder/up":   "../file",
		"through":     "folder/../file",
		"folder/../x": "file",
	}
	for link, target := range links {
		must(t, os.Symlink(target, link))
	}
	for link, target := range links {
		must(t, os.WriteFile("a/file", []byte("old"), 0o666), Write(link, writeNew))
		wantContent(t, "a/file", "new")
		must(t, os.Remove("a/file"), Write(link, writeNew)) // it dangles
		wantContent(t, "a/file", "new")
		if got, _ := os.Readlink(link); got != target {
			t.Errorf("%s leads to %q, want %q", link, got, target)
		}
	}
}

func TestModeIsKept(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	path := filepath.Join(t.TempDir(), "file")
	must(t, Write(path, writeNew))
	if got := stat(t, path).Mode(); got != 0o640 {
		t.Errorf("a new file has the mode %v, which is not the umask's", got)
	}
	for _, mode := range []fs.FileMode{0o664, 0o444, 0o600, 0o775 | fs.ModeSetgid} {
		must(t, os.Chmod(path, mode), Write(path, func(w io.Writer) error {
			if got := stat(t, w.(*os.File).Name()).Mode(); got&0o077 != 0 {
				t.Errorf("the partial file has the mode %v", got)
			}
			return nil
		}))
		if got := stat(t, path).Mode(); got != mode {
			t.Errorf("the mode %v has become %v", mode, got)
		}
	}
}

func TestOwnerIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, Write(path, writeNew))
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skipf("only root can give a file away: %v", err)
	}
	must(t, Write(path, writeNew))
	if got := stat(t, path).Sys().(*syscall.Stat_t); got.Uid != 1234 || got.Gid != 5678 {
		t.Errorf("the owner is %d:%d, want 1234:5678", got.Uid, got.Gid)
	}
}

func TestLongNames(t *testing.T) {
	for _, name := range []string{strings.Repeat("x", 245), strings.Repeat("世", 85)} {
		path := filepath.Join(t.TempDir(), name)
		must(t, Write(path, writeNew))
		wantContent(t, path, "new")
	}
}

func TestFailureChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("file", []byte("old"), 0o666), os.Symlink("loop", "loop"), os.Symlink("absent/file", "astray"))
	for path, want := range map[string]error{
		"file": io.ErrShortWrite, "new": io.ErrShortWrite, "loop": syscall.ELOOP, "file/": syscall.ENOTDIR,
		"astray": fs.ErrNotExist, "absent/": fs.ErrNotExist, "": fs.ErrNotExist,
	} {
		if err := Write(path, func(w io.Writer) error { return errors.Join(writeNew(w), io.ErrShortWrite) }); !errors.Is(err, want) {
			t.Errorf("%q gives the error %v, want %v", path, err, want)
		}
	}
	wantContent(t, "file", "old")
	if left, _ := filepath.Glob("*"); len(left) != 3 {
		t.Errorf("the folder holds %v", left)
	}
}
