package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// bytesOf returns the memory of x, in the host's byte order.
func bytesOf[T any](x []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*int(unsafe.Sizeof(x[0])))
}

func add[T any](t *testing.T, s *Snapshot, name string, dtype DType, x []T) {
	t.Helper()
	source := func(first, n int, _ *Scratch) []byte { return bytesOf(x[first : first+n]) }
	must(t, s.Add(name, dtype, []int64{int64(len(x))}, source))
}

func written(t *testing.T, s *Snapshot, meta map[string]string, stamp *Stamp) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, s.Seal(meta, stamp))
	must(t, s.Write(&file))
	return file.Bytes()
}

func newStamp() *Stamp {
	return &Stamp{Seed: 7, Rules: map[string]string{"a": "lion"}, LoadedNames: map[string]string{"a": "model.a"}}
}

// stampedFile returns a checkpoint of two tensors of bytes, whose data is "AAAABBBB".
func stampedFile(t *testing.T) []byte {
	var s Snapshot
	add(t, &s, "b", "U8", []byte("AAAA"))
	add(t, &s, "a", "U8", []byte("BBBB"))
	return written(t, &s, map[string]string{"epoch": "first"}, newStamp())
}

// replace edits a file in place, so that whoever has it open sees the change.
func replace(t *testing.T, file []byte, old, with string) {
	t.Helper()
	at := bytes.Index(file, []byte(old))
	if at < 0 || len(old) != len(with) {
		t.Fatalf("cannot replace %q with %q in %q", old, with, file)
	}
	copy(file[at:], with)
}

func read(file []byte) (*File, error) { return Read(bytes.NewReader(file), int64(len(file))) }

// foreignFile returns what another library would write of tensors that each hold the int16 0x0102.
func foreignFile(meta map[string]string, names ...string) string {
	header := map[string]any{ReservedName: meta}
	for i, name := range names {
		header[name] = map[string]any{"dtype": "I16", "shape": []int{1}, "data_offsets": []int{2 * i, 2*i + 2}}
	}
	text, _ := json.Marshal(header)
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(text)))
	return string(length) + string(text) + strings.Repeat("\x02\x01", len(names))
}

// folderOf returns a new folder with the given files, by name.
func folderOf(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o666))
	}
	return folder
}

func openModel(t *testing.T, files map[string]string) *Model {
	t.Helper()
	m, err := OpenModel(Local{}, folderOf(t, files))
	must(t, err)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}
