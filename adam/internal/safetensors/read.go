package safetensors

import (
	"encoding/binary"
	"io"
	"slices"
)

// prefixSize is the bytes that hold the header's length.
const prefixSize = 8

// A Header describes a file that has been checked.
type Header struct {
	Tensors []*Tensor // in the order of their data
	Meta    map[string]string
	Start   int64 // of the data

	sum uint32 // of all the bytes before Start
}

// Read returns the header of a file of the given size. The tensors cover the data exactly, and
// each has a name of its own. No size that the file claims is allocated before it has been checked.
func Read(r io.ReaderAt, size int64) (*Header, error) {
	head, err := readHead(r, size)
	if err != nil {
		return nil, err
	}
	h := &Header{Meta: map[string]string{}, Start: int64(len(head)), sum: AddToSum(0, head)}
	if err := scanJSON("the header", head[prefixSize:], h.scan); err != nil {
		return nil, err
	}
	slices.SortFunc(h.Tensors, func(a, b *Tensor) int { return slices.Compare(a.Offsets[:], b.Offsets[:]) })
	if err := h.checkCover(size - h.Start); err != nil {
		return nil, err
	}
	return h, nil
}

// readHead returns all that precedes the data: the prefix, and then the JSON.
func readHead(r io.ReaderAt, size int64) ([]byte, error) {
	if size < prefixSize {
		return nil, Errorf("the file is truncated: it has %d bytes", size)
	}
	prefix := make([]byte, prefixSize)
	if err := ReadFull(r, prefix, 0); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(prefix)
	if length > MaxHeader {
		return nil, Errorf("this is no safetensors file: its header claims %d bytes, and the limit is %d", length, MaxHeader)
	}
	if rest := size - prefixSize; int64(length) > rest {
		return nil, Errorf("the file is truncated: its header claims %d bytes, and %d follow", length, rest)
	}
	head := make([]byte, prefixSize+length)
	copy(head, prefix)
	if err := ReadFull(r, head[prefixSize:], prefixSize); err != nil {
		return nil, err
	}
	return head, nil
}

func (h *Header) scan(s *scanner) {
	dimensions := 0
	s.object(func(name string) {
		if name == MetaKey {
			h.scanMeta(s)
			return
		}
		t := &Tensor{Name: name, Shape: []int64{}} // a scalar's shape is empty, and not nil
		t.scan(s, MaxDimensions-dimensions)
		dimensions += len(t.Shape)
		h.Tensors = append(h.Tensors, t)
	})
}

func (h *Header) scanMeta(s *scanner) {
	s.objectOrNull(func(key string) {
		h.Meta[key] = s.string()
		if len(h.Meta) > MaxMeta {
			s.fail(errMaxMeta)
		}
	})
}

// scan reads and checks all of t but its name.
func (t *Tensor) scan(s *scanner, maxDimensions int) {
	hasShape, hasOffsets := false, false
	s.object(func(field string) {
		switch field {
		case "dtype":
			t.DType = DType(s.string())
		case "shape":
			s.array(func() {
				t.Shape = append(t.Shape, s.integer())
				if len(t.Shape) > maxDimensions {
					s.fail(errMaxDimensions)
				}
			})
			hasShape = true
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
	n, bits := t.Elements(), t.DType.bits()
	wrongSize := bits > 0 && t.Bytes() != (n*bits+7)/8 // an unknown type may have any size
	switch {
	case t.DType == "" || !hasShape || !hasOffsets:
		s.fail(Errorf(`the header is corrupt: tensor %q needs "dtype", "shape" and "data_offsets"`, t.Name))
	case n < 0 || t.Bytes() < 0 || wrongSize:
		s.fail(Errorf("the header is corrupt: tensor %q has %d bytes, which is not %s of shape %v", t.Name, t.Bytes(), t.DType, t.Shape))
	}
}

// checkCover fails unless the tensors cover data of the given size, with no gap or overlap.
func (h *Header) checkCover(size int64) error {
	var end int64
	for _, t := range h.Tensors {
		if t.Offsets[0] != end {
			return Errorf("the header is corrupt: tensor %q starts at byte %d of the data, not at %d", t.Name, t.Offsets[0], end)
		}
		end = t.Offsets[1]
		if end > size {
			return Errorf("the file is truncated: tensor %q ends at byte %d of the data, and there are %d", t.Name, end, size)
		}
	}
	if end < size {
		return Errorf("the file is corrupt: %d bytes follow the last tensor", size-end)
	}
	return nil
}
