package safetensors

// MaxIndexed is how many tensors an index may list.
const MaxIndexed = 1 << 20

// An Index is the JSON file that says which shard of a model has each tensor.
type Index struct {
	Entries []IndexEntry      // in the order of the file
	Meta    map[string]string // the entries of its metadata that are strings
}

// An IndexEntry names a tensor and its shard.
type IndexEntry struct{ Tensor, File string }

// ParseIndex reads an index, whose strings then share text's memory.
func ParseIndex(text []byte) (*Index, error) {
	s := newScanner("the index", text)
	x := &Index{Meta: map[string]string{}}
	hasWeightMap := false
	s.object(func(field string) {
		switch field {
		case "weight_map":
			hasWeightMap = true
			x.scanWeightMap(s)
		case "metadata":
			x.scanMeta(s)
		default:
			s.skipValue()
		}
	})
	if !hasWeightMap {
		s.fail(Errorf("it has no weight_map, so it is no index of shards"))
	}
	return x, s.err
}

func (x *Index) scanWeightMap(s *scanner) {
	s.object(func(tensor string) {
		if len(x.Entries) == MaxIndexed {
			s.fail(Errorf("the index lists over %d tensors, which is the limit", MaxIndexed))
			return
		}
		x.Entries = append(x.Entries, IndexEntry{tensor, s.string()})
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
