// Package safetensors reads and writes the header of a safetensors file: its
// length in eight little-endian bytes, and then JSON that says where each tensor
// lies in the data after it. The data is left to the caller, to stream.
package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// MaxHeader is the most bytes of JSON that a header may have, as in the format's
// own library.
const MaxHeader = 100_000_000

// MetaKey is the one key of a header that is not a tensor's name.
const MetaKey = "__metadata__"

// A DType is the type of a tensor's elements.
type DType string

// Size returns the bytes in one element, or 0 for a type that no checkpoint has.
func (d DType) Size() int {
	switch d {
	case "F64", "I64":
		return 8
	case "F32", "I32":
		return 4
	case "F16", "BF16":
		return 2
	}
	return 0
}

// A Tensor describes one tensor of a file.
type Tensor struct {
	Name    string   `json:"-"`
	DType   DType    `json:"dtype"`
	Shape   []int64  `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"` // its bytes, counted from the end of the header
}

// Bytes returns the size of t's data.
func (t *Tensor) Bytes() int64 { return t.Offsets[1] - t.Offsets[0] }

// Elements returns the product of t's shape, or -1 if that is no size.
func (t *Tensor) Elements() int64 {
	if slices.ContainsFunc(t.Shape, func(d int64) bool { return d < 0 }) {
		return -1
	}
	if slices.Contains(t.Shape, 0) {
		return 0
	}
	n := int64(1)
	for _, d := range t.Shape {
		if d > math.MaxInt64/8/n {
			return -1
		}
		n *= d
	}
	return n
}

// A Header describes a file.
type Header struct {
	Tensors []*Tensor // in the order of their data
	Meta    map[string]string
}

// A FormatError says why a file is not a whole safetensors file.
type FormatError string

func (e FormatError) Error() string { return string(e) }

func formatError(format string, args ...any) error { return FormatError(fmt.Sprintf(format, args...)) }

// Encode sets the offsets of h's tensors, and returns all that precedes their data.
func (h *Header) Encode() ([]byte, error) {
	entries := map[string]any{MetaKey: h.Meta}
	var end int64
	for _, t := range h.Tensors {
		t.Offsets = [2]int64{end, end + t.Elements()*int64(t.DType.Size())}
		entries[t.Name], end = t, t.Offsets[1]
	}
	text, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	text = append(text, "       "[:-len(text)&7]...) // so that readers can map the data aligned
	if len(text) > MaxHeader {
		return nil, formatError("the header would take %d bytes, and the limit is %d", len(text), MaxHeader)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}

// Read returns the header of a file of the given size, and where its data starts.
// The tensors cover the data exactly. No size that the file claims is allocated
// before it has been checked.
func Read(r io.ReaderAt, size int64) (*Header, int64, error) {
	var prefix [8]byte
	if size < int64(len(prefix)) {
		return nil, 0, formatError("the file is truncated: it has %d bytes", size)
	}
	file := io.NewSectionReader(r, 0, size)
	if _, err := io.ReadFull(file, prefix[:]); err != nil {
		return nil, 0, err
	}
	length, rest := binary.LittleEndian.Uint64(prefix[:]), size-int64(len(prefix))
	if length > MaxHeader {
		return nil, 0, formatError("this is no safetensors file: its header claims %d bytes, and the limit is %d", length, MaxHeader)
	}
	if int64(length) > rest {
		return nil, 0, formatError("the file is truncated: its header claims %d bytes, and %d follow", length, rest)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(file, text); err != nil {
		return nil, 0, err
	}
	h, err := parse(text)
	if err != nil {
		return nil, 0, err
	}
	rest -= int64(length)
	return h, size - rest, h.checkCover(rest)
}

func parse(text []byte) (*Header, error) {
	var entries map[string]json.RawMessage
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, formatError("the header is corrupt: %v", err)
	}
	h := new(Header)
	for name, entry := range entries {
		var into any = &h.Meta
		if name != MetaKey {
			t := &Tensor{Name: name, Shape: []int64{-1}, Offsets: [2]int64{-1, -1}} // invalid unless given
			into, h.Tensors = t, append(h.Tensors, t)
		}
		if err := json.Unmarshal(entry, into); err != nil {
			return nil, formatError("the header's entry %q is corrupt: %v", name, err)
		}
	}
	slices.SortFunc(h.Tensors, func(a, b *Tensor) int {
		return cmp.Or(slices.Compare(a.Offsets[:], b.Offsets[:]), strings.Compare(a.Name, b.Name))
	})
	return h, nil
}

func (h *Header) checkCover(size int64) error {
	var end int64
	for _, t := range h.Tensors {
		switch {
		case t.DType.Size() == 0:
			return formatError("tensor %q has the type %q, which no checkpoint uses", t.Name, t.DType)
		case t.Offsets[0] != end:
			return formatError("the header is corrupt: tensor %q starts at byte %d of the data, not at %d", t.Name, t.Offsets[0], end)
		case t.Elements() < 0 || t.Offsets[1] < end || t.Bytes() != t.Elements()*int64(t.DType.Size()):
			return formatError("the header is corrupt: tensor %q has %d bytes, which is not %s of shape %v", t.Name, t.Bytes(), t.DType, t.Shape)
		case t.Offsets[1] > size:
			return formatError("the file is truncated: tensor %q ends at byte %d of the data, and there are %d", t.Name, t.Offsets[1], size)
		}
		end = t.Offsets[1]
	}
	if end < size {
		return formatError("the file is corrupt: %d bytes follow the last tensor", size-end)
	}
	return nil
}
