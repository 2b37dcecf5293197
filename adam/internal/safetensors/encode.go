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

// Measure returns the length of a header's JSON, which is the same in any order of the
// tensors. It refuses a header past a limit.
func Measure(meta map[string]string, tensors []*Tensor) (length int, err error) {
	if len(meta) > MaxMeta {
		return 0, errMaxMeta
	}
	room := MaxHeader
	for key, value := range meta { // before it is encoded, which takes memory
		room -= min(len(key), MaxHeader) + min(len(value), MaxHeader)
		if room <= 0 {
			return 0, ErrTooLarge
		}
	}
	err = encode(meta, tensors, func(piece []byte) error {
		length += len(piece)
		if length > MaxHeader {
			return ErrTooLarge
		}
		return nil
	})
	return length, err
}

// Write shows all that precedes the data to use, in pieces. length is what [Measure] returned.
// For tensors in the order of their names, the JSON is what encoding/json makes of a map.
func Write(length int, meta map[string]string, tensors []*Tensor, use func(piece []byte) error) error {
	padding := -length & 7 // so that readers can map the data aligned
	if err := use(binary.LittleEndian.AppendUint64(nil, uint64(length+padding))); err != nil {
		return err
	}
	if err := encode(meta, tensors, use); err != nil {
		return err
	}
	return use([]byte(strings.Repeat(" ", padding)))
}

// encode shows a header's JSON to use. The metadata comes before the first name that sorts after it.
func encode(meta map[string]string, tensors []*Tensor, use func(piece []byte) error) error {
	piece := []byte{'{'}
	hasMeta, dimensions := false, 0
	for _, t := range tensors {
		dimensions += len(t.Shape)
		if dimensions > MaxDimensions {
			return errMaxDimensions
		}
		// The piece before, which ends in a comma now that it is known not to be the last.
		if err := use(piece); err != nil {
			return err
		}
		piece = piece[:0]
		if !hasMeta && t.Name > MetaKey {
			piece = appendMeta(piece, meta)
			hasMeta = true
		}
		piece = appendTensor(piece, t)
	}
	if !hasMeta {
		piece = appendMeta(piece, meta)
	}
	return use(closeList(piece, '}'))
}

// closeList ends an object or array each of whose members is followed by a comma.
func closeList(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}

func appendMeta(b []byte, meta map[string]string) []byte {
	b = append(b, `"`+MetaKey+`":{`...)
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		b = appendPair(b, key, meta[key])
	}
	return append(closeList(b, '}'), ',')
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
