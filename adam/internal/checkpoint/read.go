package checkpoint

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"strconv"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A File is a safetensors file whose header has been read. It is loaded in two
// passes, so that a fault anywhere in it is found before anything is written.
type File struct {
	Tensors []*Tensor // in the order of their data
	Stamp   *Stamp    // nil if the file is not ours

	header      *safetensors.Header
	source      io.ReaderAt
	start, size int64              // where its data starts and ends
	sums        map[*Tensor]uint32 // of the first pass
}

var errChanged = Errorf("the file changed while it was being read")

// changedIfShort explains a read that ended before the size that the file had.
func changedIfShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errChanged
	}
	return err
}

// OpenRegular opens a regular file, and returns its size.
func OpenRegular(path string) (*os.File, int64, error) {
	// Before opening it, since opening a named pipe waits for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, 0, atomicfile.ErrNotRegular
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Size(), nil
}

// Read reads the header of a file of the given size.
func Read(source io.ReaderAt, size int64) (*File, error) {
	h, start, err := safetensors.Read(source, size)
	if err != nil {
		return nil, changedIfShort(err)
	}
	f := &File{Tensors: h.Tensors, header: h, source: source, start: start, size: size}
	for key := range h.Meta {
		if IsReserved(key) {
			f.Stamp, err = readStamp(h.Meta)
			break
		}
	}
	return f, err
}

func readStamp(meta map[string]string) (s *Stamp, err error) {
	s = &Stamp{Version: map[string]int{"1": 1, "2": 2}[meta[keyVersion]]}
	if s.Version == 0 {
		return nil, Errorf("its format version is %q, and this release reads 1 and 2; it is corrupt, or needs a newer simdop", meta[keyVersion])
	}
	if s.Seed, err = strconv.ParseUint(meta[keySeed], 10, 64); err != nil {
		return nil, Errorf("the header is corrupt: the seed is %q", meta[keySeed])
	}
	if s.Version > 1 && json.Unmarshal([]byte(meta[keyRules]), &s.Rules) != nil {
		return nil, Errorf("the header is corrupt: the rules are %q", meta[keyRules])
	}
	return s, nil
}

// TakeMeta returns the metadata that is not ours. It ends the use of f.
func (f *File) TakeMeta() map[string]string {
	maps.DeleteFunc(f.header.Meta, func(key, _ string) bool { return IsReserved(key) })
	return f.header.Meta
}

// Verify is the first pass. It shows each tensor to its Data, which has no Memory,
// and checks the checksums if the file has any.
func (f *File) Verify(show func(*Tensor) Data) (err error) {
	if f.sums, err = f.pass(show); err != nil || f.Stamp == nil {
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

// Restore is the second pass. It fails unless it has read the very bytes that Verify did.
func (f *File) Restore(into func(*Tensor) Data) error {
	sums, err := f.pass(into)
	if err == nil && !maps.Equal(sums, f.sums) {
		return errChanged
	}
	return err
}

// pass reads every tensor, and returns the checksums of what it read. It fails if
// the file's header is no longer the one that Read saw.
func (f *File) pass(into func(*Tensor) Data) (map[*Tensor]uint32, error) {
	r := bufio.NewReaderSize(io.NewSectionReader(f.source, f.start, f.size-f.start), PieceSize/2)
	sums, scratch := make(map[*Tensor]uint32, len(f.Tensors)), make([]byte, PieceSize)
	for _, t := range f.Tensors {
		data := into(t)
		for piece, first := range data.pieces(t, scratch) {
			if _, err := io.ReadFull(r, piece); err != nil {
				return nil, changedIfShort(err)
			}
			sums[t] = addToSum(sums[t], piece)
			swapIfBigEndian(piece, t.DType.Size())
			if data.Piece != nil {
				data.Piece(piece, first)
			}
		}
	}
	if same, err := f.header.StillIn(f.source); !same {
		return nil, cmp.Or(changedIfShort(err), errChanged)
	}
	return sums, nil
}
