package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ErrTooLarge is a header that would pass [MaxHeader].
var ErrTooLarge = Errorf("the header would take over %d bytes, which is the limit; use fewer tensors, shorter names or less metadata", MaxHeader)

// MinEntry is the fewest bytes that a tensor takes in a header, its name aside.
const MinEntry = len(`"":{"dtype":"F32","shape":[],"data_offsets":[0,0]},`)

// Layout sets the offsets of h's tensors, and returns the length of its JSON. It
// refuses a header past a limit without building it.
func (h *Header) Layout() (length int, err error) {
	if len(h.Meta) > MaxMeta {
		return 0, errMaxMeta
	}
	length = len(`{"` + MetaKey + `":{}}`)
	if len(h.Meta) > 0 {
		length-- // the last entry has no comma
	}
	var scratch []byte
	for key, value := range h.Meta {
		if len(key) > MaxHeader || len(value) > MaxHeader {
			return 0, ErrTooLarge
		}
		scratch = appendPair(scratch[:0], key, value)
		length += len(scratch)
		if length > MaxHeader {
			return 0, ErrTooLarge
		}
	}
	var end int64
	dimensions := 0
	for _, t := range h.Tensors {
		dimensions += len(t.Shape)
		if dimensions > MaxDimensions {
			return 0, errMaxDimensions
		}
		t.Offsets = [2]int64{end, end + t.Elements()*int64(t.DType.Size())}
		end = t.Offsets[1]
		scratch = appendTensor(scratch[:0], t)
		length += len(scratch)
		if length > MaxHeader {
			return 0, ErrTooLarge
		}
	}
	return length, nil
}

// Encode calls [Header.Layout], and returns all that precedes the data. The JSON
// is what encoding/json makes of a map: sorted by key, with no spaces.
func (h *Header) Encode() ([]byte, error) {
	length, err := h.Layout()
	if err != nil {
		return nil, err
	}
	padding := -length & 7 // so that readers can map the data aligned
	b := make([]byte, 0, prefixSize+length+padding)
	b = binary.LittleEndian.AppendUint64(b, uint64(length+padding))
	b = append(b, '{')
	tensors := h.InNameOrder()
	for len(tensors) > 0 && tensors[0].Name < MetaKey {
		b = appendTensor(b, tensors[0])
		tensors = tensors[1:]
	}
	b = append(b, `"`+MetaKey+`":{`...)
	for _, key := range slices.Sorted(maps.Keys(h.Meta)) {
		b = appendPair(b, key, h.Meta[key])
	}
	b = append(closeList(b, '}'), ',')
	for _, t := range tensors {
		b = appendTensor(b, t)
	}
	return append(closeList(b, '}'), strings.Repeat(" ", padding)...), nil
}

// InNameOrder returns h's tensors, sorted by name.
func (h *Header) InNameOrder() []*Tensor {
	tensors := slices.Clone(h.Tensors)
	slices.SortFunc(tensors, func(a, b *Tensor) int { return strings.Compare(a.Name, b.Name) })
	return tensors
}

// closeList ends an object or array each of whose members is followed by a comma.
func closeList(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}

func appendPair(b []byte, key, value string) []byte {
	b = append(appendString(b, key), ':')
	return append(appendString(b, value), ',')
}

func appendTensor(b []byte, t *Tensor) []byte {
	b = append(appendString(b, t.Name), `:{"dtype":`...)
	b = append(appendString(b, string(t.DType)), `,"shape":`...)
	b = append(appendIntegers(b, t.Shape), `,"data_offsets":`...)
	return append(appendIntegers(b, t.Offsets[:]), "},"...)
}

func appendIntegers(b []byte, numbers []int64) []byte {
	b = append(b, '[')
	for _, n := range numbers {
		b = append(strconv.AppendInt(b, n, 10), ',')
	}
	return closeList(b, ']')
}

func appendString(b []byte, s string) []byte {
	for i := range len(s) {
		if mayNeedEscape(s[i]) {
			quoted, _ := json.Marshal(s) // never fails for a string
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), s...), '"')
}

func mayNeedEscape(c byte) bool {
	switch c {
	case '"', '\\', '<', '>', '&':
		return true
	}
	return c < ' ' || c > '~'
}
