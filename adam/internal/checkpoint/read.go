package checkpoint

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"strconv"
	"strings"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A File is a safetensors file whose header has been read. It is loaded in two passes,
// so that a fault anywhere in it is found before anything is written: first [Reader.Verify]
// and [File.Verify], and then [Reader.Read] and [File.Unchanged].
type File struct {
	Tensors []*Tensor // in the order of their data
	Stamp   *Stamp    // nil if the file is not ours

	header  *safetensors.Header
	source  io.ReaderAt
	start   int64              // of its data
	sums    map[*Tensor]uint32 // of the first pass
	scratch *Scratch
	// unsummed does without sums, which take a fifth of the time and can only show that the passes differ.
	unsummed bool
}

var errChanged = Errorf("the file changed while it was being read")

// changedIfShort explains a read that ended before the size that the file had.
func changedIfShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errChanged
	}
	return err
}

// Read reads the header of a file of the given size.
func Read(source io.ReaderAt, size int64) (*File, error) {
	h, start, err := safetensors.Read(source, size)
	if err != nil {
		return nil, cmp.Or(otherKind(source, size), changedIfShort(err))
	}
	f := &File{Tensors: h.Tensors, header: h, source: source, start: start, sums: map[*Tensor]uint32{}}
	for key := range h.Meta {
		if IsReserved(key) {
			f.Stamp, err = readStamp(h.Meta)
			break
		}
	}
	return f, err
}

// otherKind names what people have in place of a safetensors file, if source is that.
func otherKind(source io.ReaderAt, size int64) error {
	head := make([]byte, min(max(size, 0), 32))
	n, _ := source.ReadAt(head, 0)
	switch text := string(head[:n]); {
	case strings.HasPrefix(strings.TrimPrefix(text, byteOrderMark), "version https://git-lfs"):
		return Errorf("it is a Git LFS pointer, and not the file itself; run git lfs pull")
	case n > 8 && text[8] == '{':
	case strings.HasPrefix(text, "PK\x03\x04") || n > 1 && text[0] == 0x80 && text[1] >= 2 && text[1] <= 5:
		return Errorf("it is a PyTorch pickle, and not safetensors; convert it with safetensors.torch.save_file")
	}
	return nil
}

const byteOrderMark = "\ufeff"

func readStamp(meta map[string]string) (s *Stamp, err error) {
	s = &Stamp{Version: map[string]int{"1": 1, "2": 2}[meta[keyVersion]]}
	if s.Version == 0 {
		return nil, Errorf("its format version is %q, and this release reads 1 and 2; it is corrupt, or needs a newer simdop", meta[keyVersion])
	}
	if s.Seed, err = strconv.ParseUint(meta[keySeed], 10, 64); err != nil {
		return nil, Errorf("the header is corrupt: the seed is %q", meta[keySeed])
	}
	if s.Version > 1 {
		s.Rules, err = safetensors.ParseStrings("the header's "+keyRules, meta[keyRules])
	}
	return s, err
}

// TakeMeta returns the metadata that is not ours. It ends the use of f.
func (f *File) TakeMeta() map[string]string {
	maps.DeleteFunc(f.header.Meta, func(key, _ string) bool { return IsReserved(key) })
	return f.header.Meta
}

// Verify ends the first pass. With all, or if the file has checksums, it reads every
// tensor that is yet to be verified. It then checks the checksums.
func (f *File) Verify(all bool) error {
	for _, t := range f.Tensors {
		if _, done := f.sums[t]; !done && (all || f.Stamp != nil) {
			if err := f.Reader(t).Verify(nil); err != nil {
				return err
			}
		}
	}
	if err := f.Unchanged(); err != nil || f.Stamp == nil {
		return err
	}
	const advice = `(after an edit on purpose, drop the metadata that starts with "` + ReservedPrefix + `")`
	want, inNameOrder := f.header.Meta[keyDataSums], f.header.InNameOrder()
	if HeaderSum(inNameOrder, f.header.Meta) != f.header.Meta[keyHeaderSum] || len(want) != sumDigits*len(f.Tensors) {
		return Errorf("the header is corrupt: its checksum is wrong %s", advice)
	}
	for i, t := range inNameOrder {
		if formatSum(f.sums[t]) != want[i*sumDigits:][:sumDigits] {
			return Errorf("tensor %q is corrupt: its checksum is wrong %s", t.Name, advice)
		}
	}
	return nil
}

// Unchanged fails if the file's header is no longer the one that Read saw.
func (f *File) Unchanged() error {
	if same, err := f.header.StillIn(f.source); !same {
		return cmp.Or(changedIfShort(err), errChanged)
	}
	return nil
}

// A Reader reads one tensor, from its start to its end, in the host's byte order.
type Reader struct {
	*Tensor
	file *File
	done int64
	sum  uint32
}

// Reader returns a new reader of t, or nil for a nil t.
func (f *File) Reader(t *Tensor) *Reader {
	if t == nil {
		return nil
	}
	return &Reader{Tensor: t, file: f}
}

// Verify reads the tensor in the first pass, and shows each piece to inspect, if that is not nil.
func (r *Reader) Verify(inspect func(piece []byte) error) error {
	if r.file.scratch == nil {
		r.file.scratch = new(Scratch)
	}
	for first := (Reader{Tensor: r.Tensor, file: r.file}); ; {
		piece := r.file.scratch.Bytes(r.DType, PieceLen)
		if piece = piece[:min(int64(len(piece)), r.Bytes()-first.done)]; len(piece) == 0 {
			r.file.sums[r.Tensor] = first.sum
			return nil
		}
		err := first.next(piece, true)
		if err == nil && inspect != nil {
			err = inspect(piece)
		}
		if err != nil {
			return err
		}
	}
}

// Read fills piece with what comes next. At the end of a tensor that was verified and
// summed, it fails unless the bytes were the very same.
func (r *Reader) Read(piece []byte) error {
	want, verified := r.file.sums[r.Tensor]
	err := r.next(piece, verified)
	if err == nil && verified && r.done == r.Bytes() && r.sum != want {
		return errChanged
	}
	return err
}

func (r *Reader) next(piece []byte, sum bool) error {
	if n, err := r.file.source.ReadAt(piece, r.file.start+r.Offsets[0]+r.done); n < len(piece) {
		return changedIfShort(cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if r.done += int64(len(piece)); sum && !r.file.unsummed {
		r.sum = addToSum(r.sum, piece)
	}
	swapIfBigEndian(piece, r.DType.Size())
	return nil
}
