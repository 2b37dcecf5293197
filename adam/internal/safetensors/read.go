package safetensors

import (
	"cmp"
	"encoding/binary"
	"io"
	"iter"
	"slices"
	"strings"
)

// prefixSize is the bytes that hold the header's length.
const prefixSize = 8

// TheHeader is what errors call a header.
const TheHeader = "the header"

// A Header describes a file that has been checked.
type Header struct {
	Tensors []*Tensor // in the order of their data; nil after [Skim]
	Meta    map[string]string
	Len     int   // how many tensors it has
	Start   int64 // of the data

	document document
}

// Read returns the header of a file of the given size. The tensors cover the data exactly, and
// each has a name of its own. No size that the file claims is allocated before it has been checked.
func Read(r io.ReaderAt, size int64) (*Header, error) {
	h := new(Header)
	seen := map[string]bool{}
	err := h.read(r, size, func(t *Tensor) error {
		if seen[t.Name] {
			return Twice(TheHeader, t.Name)
		}
		t = t.Clone()
		seen[t.Name] = true
		h.Tensors = append(h.Tensors, t)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(h.Tensors, func(a, b *Tensor) int { return compareOffsets(a.Offsets, b.Offsets) })
	return h, nil
}

// Skim is [Read] that keeps no tensor. So it is for the caller to refuse a name that comes twice.
func Skim(r io.ReaderAt, size int64) (*Header, error) {
	h := new(Header)
	return h, h.read(r, size, func(*Tensor) error { return nil })
}

// All yields the tensors. After [Skim] it reads them from the file again, and only lends
// them: a tensor and its strings last for one turn of the loop.
func (h *Header) All() iter.Seq2[*Tensor, error] {
	if h.Tensors != nil {
		return Listed(h.Tensors)
	}
	return revisit(&h.document, func(s *scanner, visit func(*Tensor) error) { scanHeader(s, s.skipValue, visit) })
}

// Unchanged fails unless the file still starts with the header that was read.
func (h *Header) Unchanged() error { return h.document.laterPass((*scanner).skipAll) }

func (h *Header) read(r io.ReaderAt, size int64, visit func(*Tensor) error) error {
	if err := h.readPrefix(r, size); err != nil {
		return err
	}
	// Most files list their tensors in the order of their data, and so need no sorting.
	inOrder, end := true, int64(0)
	err := h.document.firstPass(func(s *scanner) {
		scanHeader(s, func() { h.scanMeta(s) }, func(t *Tensor) error {
			h.Len++
			inOrder = inOrder && t.Offsets[0] == end
			end = t.Offsets[1]
			return visit(t)
		})
	})
	if err != nil || inOrder && end == size-h.Start {
		return err
	}
	return h.checkCover(size - h.Start)
}

func (h *Header) readPrefix(r io.ReaderAt, size int64) error {
	if size < prefixSize {
		return Errorf("the file is truncated: it has %d bytes", size)
	}
	prefix := make([]byte, prefixSize)
	if err := ReadFull(r, prefix, 0); err != nil {
		return err
	}
	length := binary.LittleEndian.Uint64(prefix)
	if length > MaxHeader {
		return Errorf("this is no safetensors file: its header claims %d bytes, and the limit is %d", length, MaxHeader)
	}
	if rest := size - prefixSize; int64(length) > rest {
		return Errorf("the file is truncated: its header claims %d bytes, and %d follow", length, rest)
	}
	h.Start = prefixSize + int64(length)
	h.Meta = map[string]string{}
	h.document = document{subject: TheHeader, source: r, size: h.Start, lead: string(prefix)}
	return nil
}

// scanHeader has scanMeta read the metadata, and lends each tensor to visit.
func scanHeader(s *scanner, scanMeta func(), visit func(*Tensor) error) {
	var t Tensor
	hasMeta, dimensions := false, 0
	s.longObject(func(name string) {
		switch {
		case name != MetaKey:
			t = Tensor{Name: name, Shape: t.Shape[:0]}
			t.scan(s, MaxDimensions-dimensions)
			dimensions += len(t.Shape)
			if s.err == nil {
				s.fail(visit(&t))
			}
		case hasMeta:
			s.fail(Twice(s.subject, name))
		default:
			hasMeta = true
			scanMeta()
		}
	})
}

func (h *Header) scanMeta(s *scanner) {
	s.objectOrNull(func(key string) {
		h.Meta[strings.Clone(key)] = strings.Clone(s.string())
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

func compareOffsets(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }

// checkCover fails unless the tensors cover data of the given size, with no gap or overlap.
func (h *Header) checkCover(size int64) error {
	spans := make([][2]int64, 0, h.Len)
	for t, err := range h.All() {
		if err != nil {
			return err
		}
		spans = append(spans, t.Offsets)
	}
	slices.SortFunc(spans, compareOffsets)
	var end int64
	for _, span := range spans {
		if span[0] != end {
			name, err := h.nameAt(span)
			return cmp.Or(err, Errorf("the header is corrupt: tensor %q starts at byte %d of the data, not at %d", name, span[0], end))
		}
		end = span[1]
		if end > size {
			name, err := h.nameAt(span)
			return cmp.Or(err, Errorf("the file is truncated: tensor %q ends at byte %d of the data, and there are %d", name, end, size))
		}
	}
	if end < size {
		return Errorf("the file is corrupt: %d bytes follow the last tensor", size-end)
	}
	return nil
}

// nameAt returns the name of a tensor that has the given offsets.
func (h *Header) nameAt(offsets [2]int64) (name string, err error) {
	for t, err := range h.All() {
		if err != nil {
			return "", err
		}
		if t.Offsets == offsets {
			name = strings.Clone(t.Name)
		}
	}
	return name, nil
}
