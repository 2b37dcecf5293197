package adam_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/half"
)

func fileOf(header string, data int) []byte {
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	return append(file, make([]byte, data)...)
}

func entryOf(name, dtype, shape string, start, end int) string {
	return fmt.Sprintf(`"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}`, name, dtype, shape, start, end)
}

// largeFiles make files of about the given size that are nearly all header, and fit no model.
var largeFiles = map[string]func(size int) []byte{
	"tensors": func(size int) []byte {
		n := size / 77
		return fileOf("{"+repeated(n, func(i int) string {
			at := 2 * int(int64(i)*1_000_003%int64(n)) // in no order
			return entryOf(fmt.Sprintf("%x", i), "F16", "", at, at+2)
		})+"}", 2*n)
	},
	"empty tensors": func(size int) []byte {
		return fileOf("{"+repeated(size/58, func(i int) string { return entryOf(fmt.Sprintf("%x", i), "F16", "0", 0, 0) })+"}", 0)
	},
	"empty entries": func(size int) []byte {
		return fileOf("{"+repeated(size/12, func(i int) string { return fmt.Sprintf(`"%x":{}`, i) })+"}", 0)
	},
	"metadata": func(size int) []byte {
		return fileOf(`{"__metadata__":{`+repeated(size/12, func(i int) string { return fmt.Sprintf(`"%x":""`, i) })+"}}", 0)
	},
	"fields": func(size int) []byte {
		return fileOf(`{"w":{`+repeated(size/13, func(i int) string { return fmt.Sprintf(`"\n%x":0`, i) })+"}}", 0)
	},
	"name":   func(size int) []byte { return fileOf("{"+entryOf(strings.Repeat(`\n`, size/2), "U8", "", 0, 1)+"}", 1) },
	"type":   func(size int) []byte { return fileOf("{"+entryOf("w", strings.Repeat("F", size), "", 0, 4)+"}", 4) },
	"number": func(size int) []byte { return fileOf("{"+entryOf("w", "F32", strings.Repeat("1", size), 0, 4)+"}", 4) },
	"shape": func(size int) []byte {
		return fileOf("{"+entryOf("matrix", "F32", strings.Repeat("1,", size/2)+"1", 0, 4)+"}", 4)
	},
	"version": func(size int) []byte {
		return fileOf(`{"__metadata__":{"simdop.version":"`+strings.Repeat("1", size)+`"}}`, 0)
	},
	"seed": func(size int) []byte {
		return fileOf(`{"__metadata__":{"simdop.version":"1","simdop.seed":"`+strings.Repeat("1", size)+`"}}`, 0)
	},
}

func repeated(n int, entry func(int) string) string {
	entries := make([]string, n)
	for i := range entries {
		entries[i] = entry(i)
	}
	return strings.Join(entries, ",")
}

func wantShortError(t *testing.T, err error) {
	t.Helper()
	if err == nil || len(err.Error()) >= 1000 {
		t.Errorf("got the error %.1200v, want one under 1 KB", err)
	}
}

func TestErrorsStayShort(t *testing.T) {
	long := strings.Repeat("\x01", 10_000)
	path := filepath.Join(t.TempDir(), strings.Repeat("p", 250))
	for name, content := range largeFiles {
		t.Run(name, func(t *testing.T) {
			must(t, os.WriteFile(path, content(100_000), 0o666))
			_, err := zoo(t).LoadFile(path)
			wantError(t, err, adam.ErrCheckpoint)
			wantShortError(t, err)
		})
	}
	ranked := func(name string, n int) *adam.Param[float32] {
		p := uniform[float32](name, n, 1, 1)
		p.Shape = append(slices.Repeat([]int{1}, 10_000), 2)
		return p
	}
	o := newOptimizer(t, adam.Options{}, withLR(0.1), ranked(long, 2))
	must(t, o.SaveFile(path, nil))
	_, err := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32](long, 3, 1, 1)).LoadFile(path)
	wantShortError(t, err)
	_, err = o.LoadFile(long)
	wantShortError(t, err)
	wantShortError(t, o.SaveFile(long, nil))
	wantShortError(t, o.SaveFile(path, map[string]string{"simdop." + long: ""}))
	wantShortError(t, o.Add(withLR(0.1), ranked(long+".step", 2)))
	wantShortError(t, o.Add(withLR(0.1), ranked(long+"x", 3)))
}

func TestHeaderPastTheLimitIsNotSaved(t *testing.T) {
	if testing.Short() {
		t.Skip("needs 100 MB of header")
	}
	long := strings.Repeat("x", 25_000_000)
	o := newOptimizer(t, adam.Options{}, withLR(0.1), uniform[float32](long, 1, 1, 1))
	// The folder is absent, so these errors come before any file is opened.
	path := filepath.Join(t.TempDir(), "absent", "run")
	wantError(t, o.SaveFile(path, map[string]string{"a": long, "b": long, "c": long}), adam.ErrCheckpoint, "100000000 bytes")
	mustStep(t, o)
	wantError(t, o.SaveFile(path, nil), adam.ErrCheckpoint, "100000000 bytes")
}

// A rewrittenFile has other content once so many bytes have been read.
type rewrittenFile struct {
	before, after []byte
	left          int
}

func (f *rewrittenFile) ReadAt(b []byte, offset int64) (int, error) {
	content := f.before
	if f.left <= 0 {
		content = f.after
	}
	f.left -= len(b)
	return bytes.NewReader(content).ReadAt(b, offset)
}

func TestFileRewrittenDuringALoadIsAnError(t *testing.T) {
	pytorch := func() *adam.Optimizer {
		return newOptimizer(t, adam.Options{}, withLR(0.1), uniform[half.BFloat16]("w", 2, 0, 0))
	}
	for _, c := range []struct {
		file []byte
		new  func() *adam.Optimizer
	}{{readV1(t), func() *adam.Optimizer { return zoo(t) }}, {bfloat16Run(t, 2, 7), pytorch}} {
		start, size := dataStart(c.file), len(c.file)
		load := func(after []byte, left int) *adam.Optimizer {
			t.Helper()
			o := c.new()
			if _, err := o.Load(&rewrittenFile{c.file, after, left}, int64(size), adam.LoadOptions{}); err == nil || !strings.Contains(err.Error(), "changed") {
				t.Fatalf("a rewrite after %d bytes gives the error %v:\n%q", left, err, after)
			}
			return o
		}
		for i := size - 1; i >= 0; i -= 1 + size/100 {
			flipped := slices.Clone(c.file)
			flipped[i] ^= 1
			for _, after := range [][]byte{flipped, c.file[:i]} {
				_, err := load(after, size+start).Step() // between the passes
				wantError(t, err, adam.ErrCheckpoint, "changed")
			}
			if i < start {
				mustStep(t, load(flipped, start)) // before the first, so nothing was written
			}
		}
	}
}

func TestLoadNoticesARewriteAtTheEndOfALongHeader(t *testing.T) {
	header := `{"__metadata__":{"note":"` + strings.Repeat("x", 200_000)
	file := &rewrittenFile{fileOf(header+`1"}}`, 0), fileOf(header+`2"}}`, 0), len(header)}
	_, err := newOptimizer(t, adam.Options{}, withLR(0.1)).Load(file, int64(len(file.before)), adam.LoadOptions{})
	if err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got the error %v", err)
	}
}

// BenchmarkLargeHeader refuses headers of 99 MB.
func BenchmarkLargeHeader(b *testing.B) {
	for name, content := range largeFiles {
		b.Run(name, func(b *testing.B) {
			o, file := zoo(b), content(99_000_000)
			runtime.GC()
			b.ReportAllocs()
			for b.Loop() {
				if loadBytes(o, file) == nil {
					b.Fatal("it loaded")
				}
			}
		})
	}
}

// BenchmarkLargeIndex refuses indexes whose only shard is missing: one within the limit, and one of 90 MB.
func BenchmarkLargeIndex(b *testing.B) {
	for _, n := range []int{1 << 20, 7_000_000} {
		b.Run(fmt.Sprint("tensors=", n), func(b *testing.B) {
			index := `{"weight_map":{` + repeated(n, func(i int) string { return fmt.Sprintf(`"%x":"s"`, i) }) + "}}"
			o, dir := zoo(b), folderOf(b, map[string]string{indexFile: index})
			b.ReportAllocs()
			for b.Loop() {
				if _, err := o.LoadWeights(dir, adam.WeightOptions{}); err == nil {
					b.Fatal("it loaded")
				}
			}
		})
	}
}

// BenchmarkTooManyTensors refuses to save a million parameters, whose header is just past the limit or far past it.
func BenchmarkTooManyTensors(b *testing.B) {
	for _, steps := range []int{0, 1} {
		b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) {
			params := make([]adam.Parameter, 1_000_000)
			for i := range params {
				params[i] = uniform[float32](fmt.Sprintf("model.layers.%d.attn.weight", i), 1, 1, 1)
			}
			o, path := newOptimizer(b, adam.Options{}, withLR(0.1), params...), filepath.Join(b.TempDir(), "run")
			for range steps {
				mustStep(b, o)
			}
			b.ReportAllocs()
			for b.Loop() {
				if o.SaveFile(path, nil) == nil {
					b.Fatal("it was saved")
				}
			}
		})
	}
}
