package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// makeTree fills a new working directory with files that hold "old", and with symbolic links.
func makeTree(t *testing.T, files []string, links map[string]string) {
	t.Chdir(t.TempDir())
	for _, file := range files {
		must(t, os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte("old"), 0o666))
	}
	for link, target := range links {
		must(t, os.MkdirAll(filepath.Dir(link), 0o777), os.Symlink(target, link))
	}
}

func TestAFileThatACacheSharesIsRefused(t *testing.T) {
	files := []string{"repo/blobs/0a1b", "disk/0a1b", "pool/0a/0a1b", ".git/annex/objects/0a/key.bin", ".dvc/cache/files/md5/0a/1b", "ollama/blobs/sha256-0a1b"}
	makeTree(t, files, map[string]string{
		"repo/snapshots/a/model":      "../../blobs/0a1b",
		"repo/snapshots/b/model":      "../../blobs/0a1b",
		"repo/snapshots/a/unet/model": "../../../blobs/0a1b",
		"repo/snapshots/a/dangling":   "../../blobs/2c3d",
		"chained":                     "repo/snapshots/a/model",
		"snapshot":                    "repo/snapshots/a",
		"store":                       "repo/blobs",
		"moved/blobs":                 "../disk",
		"moved/snapshots/a/model":     "../../blobs/0a1b",
		"pooled/blobs/0a1b":           "../../pool/0a/0a1b",
		"pooled/snapshots/a/model":    "../../blobs/0a1b",
		"annexed":                     ".git/annex/objects/0a/key.bin",
		"tracked":                     ".dvc/cache/files/md5/0a/1b",
		"pulled":                      "ollama/blobs/sha256-0a1b",
	})
	for _, path := range []string{
		"repo/snapshots/a/model", "repo/snapshots/a/unet/model", "repo/snapshots/a/dangling", "repo/blobs/0a1b",
		"chained", "snapshot/model", "store/0a1b", "moved/snapshots/a/model", "pooled/snapshots/a/model",
		"annexed", "tracked", "pulled",
	} {
		if err := Write(path, writeNew); !errors.Is(err, ErrShared) {
			t.Errorf("%s gives the error %v", path, err)
		}
	}
	for _, file := range append(files, "repo/snapshots/a/model", "repo/snapshots/b/model") {
		wantContent(t, file, "old")
	}
	t.Chdir("repo/blobs")
	if err := Write("0a1b", writeNew); !errors.Is(err, ErrShared) {
		t.Errorf("a blob in the working directory gives the error %v", err)
	}
}

func TestWhatOnlyLooksLikeACacheIsWritten(t *testing.T) {
	makeTree(t, []string{"repo/blobs/0a1b", "repo/blobs/run.safetensors", "own/blobs/0a1b", "runs/7"}, map[string]string{
		"latest":                "own/blobs/0a1b",
		"repo/snapshots/a/best": "../../../runs/7",
	})
	must(t, os.Link("repo/blobs/0a1b", "repo/snapshots/a/hard"))
	for path, written := range map[string]string{
		"latest":                     "own/blobs/0a1b",
		"repo/snapshots/a/best":      "runs/7",
		"repo/snapshots/a/new":       "repo/snapshots/a/new",
		"repo/snapshots/a/hard":      "repo/snapshots/a/hard",
		"repo/blobs/run.safetensors": "repo/blobs/run.safetensors",
	} {
		must(t, Write(path, writeNew))
		wantContent(t, written, "new")
	}
	wantContent(t, "repo/blobs/0a1b", "old")
}
