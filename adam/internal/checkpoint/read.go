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
	Stamp   *Stamp    // nil unless simdop stamped the file

	header  *safetensors.Header
	source  io.ReaderAt
	start   int64              // of its data
	sums    map[*Tensor]uint32 // of the first pass
	scratch *Scratch
	// skipSums saves a fifth of the time. With no stamp, sums could only show a change between the passes.
	skipSums bool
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

// otherKind returns an error that names source, if it is a kind of file that people mistake for safetensors.
func otherKind(source io.ReaderAt, size int64) error {
	head := make([]byte, min(max(size, 0), 32))
	n, _ := source.ReadAt(head, 0)
	text := string(head[:n])
	isZip := strings.HasPrefix(text, "PK\x03\x04")
	isPickle := n > 1 && text[0] == 0x80 && 2 <= text[1] && text[1] <= 5 // protocols 2 to 5
	switch {
	case strings.HasPrefix(strings.TrimPrefix(text, byteOrderMark), "version https://git-lfs"):
		return Errorf("it is a Git LFS pointer, and not the file itself; run git lfs pull")
	case n > 8 && text[8] == '{': // safetensors, whose length may start as a pickle does
	case isZip || isPickle:
		return Errorf("it is a PyTorch pickle, and not safetensors; convert it with safetensors.torch.save_file")
	}
	return nil
}

const byteOrderMark = "\ufeff"

func readStamp(meta map[string]string) (s *Stamp, err error) {
	s = new(Stamp)
	switch meta[keyVersion] {
	case "1":
		s.Version = 1
	case "2":
		s.Version = 2
	default:
		return nil, Errorf("its format version is %q, and this release reads 1 and 2; it is corrupt, or needs a newer simdop", meta[keyVersion])
	}
	s.Seed, err = strconv.ParseUint(meta[keySeed], 10, 64)
	if err != nil {
		return nil, Errorf("the header is corrupt: the seed is %q", meta[keySeed])
	}
	if s.Version > 1 {
		s.Rules, err = safetensors.ParseStrings("the header's "+keyRules, meta[keyRules])
	}
	return s, err
}

// TakeMeta returns the metadata that is not simdop's own. f cannot be used afterwards.
func (f *File) TakeMeta() map[string]string {
	maps.DeleteFunc(f.header.Meta, func(key, _ string) bool { return IsReserved(key) })
	return f.header.Meta
}

// Verify ends the first pass. With all, or if the file has checksums, it reads every
// tensor that is yet to be verified. It then checks the checksums.
func (f *File) Verify(all bool) error {
	all = all || f.Stamp != nil
	for _, t := range f.Tensors {
		if _, done := f.sums[t]; all && !done {
			if err := f.Reader(t).Verify(nil); err != nil {
				return err
			}
		}
	}
	if err := f.Unchanged(); err != nil || f.Stamp == nil {
		return err
	}
	const advice = `(after an edit on purpose, drop the metadata that starts with "` + ReservedPrefix + `")`
	want := f.header.Meta[keyDataSums]
	inNameOrder := f.header.InNameOrder()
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
	pass := Reader{Tensor: r.Tensor, file: r.file} // r stays at the start, for the second pass
	scratch := r.file.scratch.Bytes(r.DType, PieceLen)
	for pass.done < r.Bytes() {
		piece := scratch[:min(int64(len(scratch)), r.Bytes()-pass.done)]
		err := pass.next(piece, true)
		if err == nil && inspect != nil {
			err = inspect(piece)
		}
		if err != nil {
			return err
		}
	}
	r.file.sums[r.Tensor] = pass.sum
	return nil
}

// Read fills piece with what comes next. At the end of a tensor that was verified and
// summed, it fails unless the bytes were the very same.
func (r *Reader) Read(piece []byte) error {
	want, verified := r.file.sums[r.Tensor]
	err := r.next(piece, verified)
	changed := verified && r.done == r.Bytes() && r.sum != want
	if err == nil && changed {
		return errChanged
	}
	return err
}

func (r *Reader) next(piece []byte, sum bool) error {
	n, err := r.file.source.ReadAt(piece, r.file.start+r.Offsets[0]+r.done)
	if n < len(piece) {
		return changedIfShort(cmp.Or(err, io.ErrUnexpectedEOF))
	}
	r.done += int64(len(piece))
	if sum && !r.file.skipSums {
		r.sum = addToSum(r.sum, piece)
	}
	swapIfBigEndian(piece, r.DType.Size())
	return nil
}
