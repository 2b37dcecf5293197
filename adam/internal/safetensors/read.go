package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strings"
)

// prefixSize is the bytes that hold the header's length.
const prefixSize = 8

// Read returns the header of a file of the given size, and where its data starts.
// The tensors cover the data exactly, and each has a name of its own. No size that
// the file claims is allocated before it has been checked.
func Read(r io.ReaderAt, size int64) (*Header, int64, error) {
	var prefix [prefixSize]byte
	if size < prefixSize {
		return nil, 0, Errorf("the file is truncated: it has %d bytes", size)
	}
	file := io.NewSectionReader(r, 0, size)
	if _, err := io.ReadFull(file, prefix[:]); err != nil {
		return nil, 0, err
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	rest := size - prefixSize
	if length > MaxHeader {
		return nil, 0, Errorf("this is no safetensors file: its header claims %d bytes, and the limit is %d", length, MaxHeader)
	}
	if int64(length) > rest {
		return nil, 0, Errorf("the file is truncated: its header claims %d bytes, and %d follow", length, rest)
	}
	h := &Header{Meta: map[string]string{}, raw: make([]byte, prefixSize+length)}
	copy(h.raw, prefix[:])
	text := h.raw[prefixSize:]
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, 0, err
	}
	// The tensors' names share h.raw, which is never written again.
	if err := h.parse(text); err != nil {
		return nil, 0, err
	}
	h.sortByOffsets()
	start := int64(len(h.raw))
	return h, start, h.checkCover(size - start)
}

// StillIn reports whether r starts with the very bytes that [Read] made h from.
func (h *Header) StillIn(r io.ReaderAt) (bool, error) {
	file := io.NewSectionReader(r, 0, int64(len(h.raw)))
	scratch := make([]byte, min(len(h.raw), 64<<10))
	for want := range slices.Chunk(h.raw, len(scratch)) {
		got := scratch[:len(want)]
		if _, err := io.ReadFull(file, got); err != nil || !bytes.Equal(got, want) {
			return false, err
		}
	}
	return true, nil
}

func (h *Header) parse(text []byte) error {
	s := newScanner("the header", text)
	dimensions := 0
	s.object(func(name string) {
		if name == MetaKey {
			h.scanMeta(s)
		} else {
			h.Tensors = append(h.Tensors, scanTensor(s, name, &dimensions))
		}
	})
	return s.err
}

func (h *Header) scanMeta(s *scanner) {
	s.objectOrNull(func(key string) {
		// Copies, so that whoever keeps the metadata does not keep the whole header.
		h.Meta[strings.Clone(key)] = strings.Clone(s.string())
		if len(h.Meta) > MaxMeta {
			s.fail(errMaxMeta)
		}
	})
}

// scanTensor reads one entry, and counts its dimensions.
func scanTensor(s *scanner, name string, dimensions *int) *Tensor {
	t := &Tensor{Name: name}
	hasOffsets := false
	s.object(func(field string) {
		switch field {
		case "dtype":
			t.DType = DType(s.string())
		case "shape":
			rank := s.maxIntegers()
			*dimensions += rank
			if *dimensions > MaxDimensions {
				s.fail(errMaxDimensions)
				return
			}
			t.Shape = make([]int64, 0, rank)
			s.array(func() { t.Shape = append(t.Shape, s.integer()) })
		case "data_offsets":
			s.expect('[')
			t.Offsets[0] = s.integer()
			s.expect(',')
			t.Offsets[1] = s.integer()
			s.expect(']')
			hasOffsets = true
		default:
			s.skipValue()
		}
	})
	if t.DType == "" || t.Shape == nil || !hasOffsets {
		s.fail(Errorf(`the header is corrupt: tensor %q needs "dtype", "shape" and "data_offsets"`, name))
	}
	return t
}

func (h *Header) sortByOffsets() {
	// The offsets are copied out, so that a comparison follows no pointer.
	type keyed struct {
		start, end int64
		tensor     *Tensor
	}
	list := make([]keyed, len(h.Tensors))
	for i, t := range h.Tensors {
		list[i] = keyed{t.Offsets[0], t.Offsets[1], t}
	}
	slices.SortFunc(list, func(a, b keyed) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Compare(a.end, b.end)
	})
	for i := range list {
		h.Tensors[i] = list[i].tensor
	}
}

func (h *Header) checkCover(size int64) error {
	var end int64
	for _, t := range h.Tensors {
		n, bits := t.Elements(), t.DType.bits()
		wrongSize := bits > 0 && t.Bytes() != (n*bits+7)/8 // an unknown type may have any size
		switch {
		case t.Offsets[0] != end:
			return Errorf("the header is corrupt: tensor %q starts at byte %d of the data, not at %d", t.Name, t.Offsets[0], end)
		case n < 0 || t.Offsets[1] < end || wrongSize:
			return Errorf("the header is corrupt: tensor %q has %d bytes, which is not %s of shape %v", t.Name, t.Bytes(), t.DType, t.Shape)
		case t.Offsets[1] > size:
			return Errorf("the file is truncated: tensor %q ends at byte %d of the data, and there are %d", t.Name, t.Offsets[1], size)
		}
		end = t.Offsets[1]
	}
	if end < size {
		return Errorf("the file is corrupt: %d bytes follow the last tensor", size-end)
	}
	return nil
}
