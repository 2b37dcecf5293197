package safetensors

import (
	"bytes"
	"io"
)

// MaxIndexed is how many tensors an index may list.
const MaxIndexed = 1 << 20

// ByteOrderMark is what some editors put at the start of a text file.
const ByteOrderMark = "\ufeff"

// An Index is the JSON file that says which shard of a model has each tensor.
type Index struct {
	Entries []IndexEntry      // in the file's order; no tensor comes twice
	Meta    map[string]string // the entries of its metadata that are strings
}

// An IndexEntry names a tensor and its shard.
type IndexEntry struct{ Tensor, File string }

// ReadIndex returns the index in a file of the given size.
func ReadIndex(r io.ReaderAt, size int64) (*Index, error) {
	if size > MaxHeader {
		return nil, Errorf("the index has %d bytes, and the limit is %d", size, MaxHeader)
	}
	text := make([]byte, size)
	if err := ReadFull(r, text, 0); err != nil {
		return nil, err
	}
	text = bytes.TrimPrefix(text, []byte(ByteOrderMark))
	x := &Index{Meta: map[string]string{}}
	if err := scanJSON("the index", text, x.scan); err != nil {
		return nil, err
	}
	return x, nil
}

func (x *Index) scan(s *scanner) {
	hasWeightMap := false
	s.object(func(field string) {
		switch field {
		case "weight_map":
			hasWeightMap = true
			x.scanEntries(s)
		case "metadata":
			x.scanMeta(s)
		default:
			s.skipValue()
		}
	})
	if !hasWeightMap {
		s.fail(Errorf("it has no weight_map, so it is no index of shards"))
	}
}

func (x *Index) scanEntries(s *scanner) {
	s.object(func(tensor string) {
		x.Entries = append(x.Entries, IndexEntry{Tensor: tensor, File: s.string()})
		if len(x.Entries) > MaxIndexed {
			s.fail(Errorf("the index lists over %d tensors, which is the limit", MaxIndexed))
		}
	})
}

func (x *Index) scanMeta(s *scanner) {
	s.objectOrNull(func(key string) {
		if s.sees('"') {
			x.Meta[key] = s.string()
		} else {
			s.skipValue()
		}
	})
}
