package checkpoint

import (
	"cmp"
	"io"
	"maps"
	"slices"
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
	sums    map[*Tensor]uint32 // of the first pass
	scratch *Scratch
	// inNameOrder is the order of the checksums, once the header's own has been checked.
	inNameOrder []*Tensor
	// skipSums saves a fifth of the time. With no stamp, sums could only show a change between the passes.
	skipSums bool
}

// Read reads the header of a file of the given size.
func Read(source io.ReaderAt, size int64) (*File, error) {
	h, err := safetensors.Read(source, size)
	if err != nil {
		return nil, cmp.Or(otherKind(source, size), err)
	}
	f := &File{Tensors: h.Tensors, header: h, source: source, sums: map[*Tensor]uint32{}}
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
	case strings.HasPrefix(strings.TrimPrefix(text, safetensors.ByteOrderMark), "version https://git-lfs"):
		return Errorf("it is a Git LFS pointer, and not the file itself; run git lfs pull")
	case n > 8 && text[8] == '{': // safetensors, whose length may start as a pickle does
	case isZip || isPickle:
		return Errorf("it is a PyTorch pickle, and not safetensors; convert it with safetensors.torch.save_file")
	}
	return nil
}

func readStamp(meta map[string]string) (s *Stamp, err error) {
	isVersion1 := meta[keyVersion] == "1"
	if !isVersion1 && meta[keyVersion] != version {
		return nil, Errorf("its format version is %q, and this release reads 1 and 2; it is corrupt, or needs a newer simdop", meta[keyVersion])
	}
	s = new(Stamp)
	s.Seed, err = strconv.ParseUint(meta[keySeed], 10, 64)
	if err != nil {
		return nil, Errorf("the header is corrupt: the seed is %q", meta[keySeed])
	}
	if isVersion1 {
		return s, nil
	}
	s.Rules, err = safetensors.ParseStrings("the header's "+keyRules, meta[keyRules])
	if err != nil {
		return nil, err
	}
	if names, found := meta[keyLoadedNames]; found {
		s.LoadedNames, err = safetensors.ParseStrings("the header's "+keyLoadedNames, names)
	}
	if unmade, found := meta[keyUnmade]; found && err == nil {
		s.Unmade, err = safetensors.ParseStrings("the header's "+keyUnmade, unmade)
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
	if err := f.checkHeaderSum(); err != nil {
		return err
	}
	for i, t := range f.inNameOrder {
		if err := f.compareSum(i, f.sums[t]); err != nil {
			return err
		}
	}
	return nil
}

const adviceOnSums = `(after an edit on purpose, drop the metadata that starts with "` + ReservedPrefix + `")`

func (f *File) checkHeaderSum() error {
	if f.Stamp == nil || f.inNameOrder != nil {
		return nil
	}
	inNameOrder, meta := safetensors.InNameOrder(f.Tensors), f.header.Meta
	if HeaderSum(inNameOrder, meta) != meta[keyHeaderSum] || len(meta[keyDataSums]) != sumDigits*len(f.Tensors) {
		return Errorf("the header is corrupt: its checksum is wrong %s", adviceOnSums)
	}
	f.inNameOrder = inNameOrder
	return nil
}

// compareSum compares a sum with the one that the header has for the tensor at an index of inNameOrder.
func (f *File) compareSum(index int, sum uint32) error {
	if formatSum(sum) != f.header.Meta[keyDataSums][index*sumDigits:][:sumDigits] {
		return Errorf("tensor %q is corrupt: its checksum is wrong %s", f.inNameOrder[index].Name, adviceOnSums)
	}
	return nil
}

// CheckSum verifies one tensor of a stamped shard, which it reads through scratch. Calls may run concurrently.
func (s *Shard) CheckSum(t *Tensor, scratch []byte) error {
	sum, err := s.pass(t, scratch, nil)
	if err != nil {
		return err
	}
	index, _ := slices.BinarySearchFunc(s.inNameOrder, t.Name, func(t *Tensor, name string) int { return strings.Compare(t.Name, name) })
	return s.compareSum(index, sum)
}

// pass reads all of t through scratch, and returns its sum. It shows each piece to inspect, if that is not nil.
func (f *File) pass(t *Tensor, scratch []byte, inspect func(piece []byte) error) (sum uint32, err error) {
	r := Reader{Tensor: t, file: f}
	for r.done < t.Bytes() && err == nil {
		piece := scratch[:min(int64(len(scratch)), t.Bytes()-r.done)]
		err = r.next(piece, true)
		if err == nil && inspect != nil {
			err = inspect(piece)
		}
	}
	return r.sum, err
}

// ReadPiece fills piece from an offset in t's bytes, in the host's byte order. Calls may run concurrently.
func (f *File) ReadPiece(t *Tensor, piece []byte, offset int64) error {
	r := Reader{Tensor: t, file: f, done: offset}
	return r.next(piece, false)
}

// Unchanged fails if the file's header is no longer the one that Read saw.
func (f *File) Unchanged() error { return f.header.Unchanged(f.source) }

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
	sum, err := r.file.pass(r.Tensor, r.file.scratch.Bytes(r.DType, PieceLen), inspect) // r stays at the start, for the second pass
	if err == nil && !r.file.skipSums {
		r.file.sums[r.Tensor] = sum
	}
	return err
}

// Read fills piece with what comes next. At the end of a tensor that was verified and
// summed, it fails unless the bytes were the very same.
func (r *Reader) Read(piece []byte) error {
	want, verified := r.file.sums[r.Tensor]
	err := r.next(piece, verified)
	changed := verified && r.done == r.Bytes() && r.sum != want
	if err == nil && changed {
		return safetensors.ErrChanged
	}
	return err
}

func (r *Reader) next(piece []byte, sum bool) error {
	if err := safetensors.ReadFull(r.file.source, piece, r.file.header.Start+r.Offsets[0]+r.done); err != nil {
		return err
	}
	r.done += int64(len(piece))
	if sum && !r.file.skipSums {
		r.sum = safetensors.AddToSum(r.sum, piece)
	}
	swapIfBigEndian(piece, r.DType.Size())
	return nil
}
