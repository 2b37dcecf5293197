package safetensors

import (
	"io"
	"iter"
)

// MaxIndexed is how many tensors an index may list.
const MaxIndexed = 1 << 20

// TheIndex is what errors call an index.
const TheIndex = "the index"

// ByteOrderMark is what some editors put at the start of a text file.
const ByteOrderMark = "\ufeff"

// An Index is the JSON file that says which shard of a model has each tensor.
type Index struct {
	Len  int               // how many entries it has
	Meta map[string]string // the entries of its metadata that are strings

	document document
}

// An IndexEntry names a tensor and its shard.
type IndexEntry struct{ Tensor, File string }

// SkimIndex checks an index of the given size, and keeps none of its entries.
func SkimIndex(r io.ReaderAt, size int64) (*Index, error) {
	if size > MaxHeader {
		return nil, Errorf("the index has %d bytes, and the limit is %d", size, MaxHeader)
	}
	x := &Index{Meta: map[string]string{}, document: document{subject: TheIndex, source: r, size: size, lead: ByteOrderMark}}
	return x, x.document.firstPass(func(s *scanner) {
		scanIndex(s, func() { x.scanMeta(s) }, x.count)
	})
}

// All lends the entries, as [Header.All] does. It is for the caller to refuse a tensor that comes twice.
func (x *Index) All() iter.Seq2[*IndexEntry, error] {
	return revisit(&x.document, func(s *scanner, visit func(*IndexEntry) error) { scanIndex(s, s.skipValue, visit) })
}

// scanIndex has scanMeta read the metadata, and lends each entry to visit.
func scanIndex(s *scanner, scanMeta func(), visit func(*IndexEntry) error) {
	var entry IndexEntry
	hasWeightMap := false
	s.object(func(field string) {
		switch field {
		case "weight_map":
			hasWeightMap = true
			s.longObject(func(tensor string) {
				entry = IndexEntry{tensor, s.string()}
				if s.err == nil {
					s.fail(visit(&entry))
				}
			})
		case "metadata":
			scanMeta()
		default:
			s.skipValue()
		}
	})
	if !hasWeightMap {
		s.fail(Errorf("it has no weight_map, so it is no index of shards"))
	}
}

func (x *Index) count(*IndexEntry) error {
	x.Len++
	if x.Len > MaxIndexed {
		return Errorf("the index lists over %d tensors, which is the limit", MaxIndexed)
	}
	return nil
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
