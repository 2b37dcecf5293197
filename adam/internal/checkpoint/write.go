package checkpoint

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A Snapshot is a file to be written. It holds no data, only each tensor's [Source], and
// nothing at all for a tensor that it copies. The zero Snapshot is empty.
type Snapshot struct {
	added     []*entry
	minHeader int // the fewest bytes that the header can take

	base     []*Shard
	isCopied func(Located) bool

	meta         map[string]string
	headerLength int
	stamped      bool
}

// An entry is a tensor of the new file, whose data has one of two origins.
type entry struct {
	*Tensor
	source   Source
	original Located
}

// A Source returns n elements of a tensor from first on, in the host's byte order: from
// its own memory, or in scratch.
type Source func(first, n int, scratch *Scratch) []byte

// Add adds a tensor. It fails as soon as the header cannot keep to its limit.
func (s *Snapshot) Add(name string, dtype DType, shape []int64, source Source) error {
	s.minHeader += safetensors.MinEntry + len(name)
	if s.minHeader > safetensors.MaxHeader {
		return safetensors.ErrTooLarge
	}
	s.added = append(s.added, &entry{Tensor: safetensors.NewTensor(name, dtype, shape), source: source})
	return nil
}

// Copy adds those of a model's tensors that isCopied picks, whatever their types; it may not keep
// them. Writing them is the first pass over them, which [Model.Verify] must end.
func (s *Snapshot) Copy(base *Model, isCopied func(Located) bool) {
	s.base = base.Shards
	s.isCopied = isCopied
}

// inDataOrder lays the entries out, and yields them: the widest first, which leaves every
// tensor aligned. An entry that is copied lasts for one turn of the loop.
func (s *Snapshot) inDataOrder(yield func(entry, error) bool) {
	var end int64
	var copied Tensor
	for size := 8; size > 0; size /= 2 {
		for _, e := range s.added {
			if e.DType.Size() != size {
				continue
			}
			end = e.PlaceAt(end)
			if !yield(*e, nil) {
				return
			}
		}
		for original, err := range s.originals(size) {
			if err != nil {
				yield(entry{}, err)
				return
			}
			copied = *original.Tensor
			end = copied.PlaceAt(end)
			if !yield(entry{Tensor: &copied, original: original}, nil) {
				return
			}
		}
	}
}

// originals yields the tensors to copy whose elements have the given size.
func (s *Snapshot) originals(size int) iter.Seq2[Located, error] {
	return func(yield func(Located, error) bool) {
		for _, shard := range s.base {
			if shard.sizes&size == 0 {
				continue
			}
			for t, err := range shard.header.All() {
				original := Located{t, shard}
				isSkipped := err == nil && (t.DType.Size() != size || !s.isCopied(original))
				if !isSkipped && !yield(original, shard.Blame(err)) {
					return
				}
			}
		}
	}
}

// tensorsInDataOrder is inDataOrder for the header.
func (s *Snapshot) tensorsInDataOrder(yield func(*Tensor, error) bool) {
	for e, err := range s.inDataOrder {
		if !yield(e.Tensor, err) {
			return
		}
	}
}

func (s *Snapshot) addedInNameOrder() []*Tensor {
	tensors := make([]*Tensor, len(s.added))
	for i, e := range s.added {
		tensors[i] = e.Tensor
	}
	return safetensors.InNameOrder(tensors)
}

// Seal adds the metadata, and lays the tensors out. With a stamp, a file that copies nothing gets
// checksums too. Seal refuses a file past the format's limits, and reads no data.
func (s *Snapshot) Seal(meta map[string]string, stamp *Stamp) (err error) {
	s.meta = map[string]string{}
	maps.Copy(s.meta, meta)
	s.stamped = stamp != nil
	if s.stamped {
		s.meta[keyVersion] = version
		s.meta[keySeed] = strconv.FormatUint(stamp.Seed, 10)
		s.meta[keyRules] = asJSON(stamp.Rules)
		if stamp.LoadedNames != nil {
			s.meta[keyLoadedNames] = asJSON(stamp.LoadedNames)
		}
		if len(stamp.Unmade) > 0 {
			s.meta[keyUnmade] = asJSON(stamp.Unmade)
		}
		// Placeholders as long as the checksums, which Write fills in.
		s.meta[keyDataSums] = strings.Repeat(formatSum(0), len(s.added))
		s.meta[keyHeaderSum] = formatSum(0)
	}
	s.headerLength, err = safetensors.Measure(s.meta, s.tensorsInDataOrder)
	return err
}

func asJSON(object map[string]string) string {
	text, _ := json.Marshal(object) // strings cannot fail
	return string(text)
}

// read shows e's data to use in pieces, in the file's byte order.
func (e entry) read(scratch *Scratch, use func(piece []byte) error) error {
	var useErr error // which is no fault of a shard's
	show := func(piece []byte) error {
		if cpu.IsBigEndian {
			piece = slices.Clone(piece)
		}
		swapIfBigEndian(piece, e.DType.Size())
		useErr = use(piece)
		return useErr
	}
	if shard := e.original.Shard; shard != nil {
		err := shard.Reader(e.original.Tensor).Verify(show)
		return cmp.Or(useErr, shard.Blame(err))
	}
	for first, n := range Pieces(int(e.Elements())) {
		if err := show(e.source(first, n, scratch)); err != nil {
			return err
		}
	}
	return nil
}

// Write writes a sealed snapshot.
func (s *Snapshot) Write(to io.Writer) error {
	scratch := new(Scratch)
	if s.stamped {
		if err := s.addChecksums(scratch); err != nil {
			return err
		}
	}
	w := bufio.NewWriterSize(to, PieceLen)
	write := func(b []byte) error {
		_, err := w.Write(b)
		return err
	}
	tensors := s.tensorsInDataOrder
	if s.base == nil { // the names of copies are not at hand to be sorted
		tensors = safetensors.Listed(s.addedInNameOrder())
	}
	if err := safetensors.Write(s.headerLength, s.meta, tensors, write); err != nil {
		return err
	}
	for e, err := range s.inDataOrder {
		if err != nil {
			return err
		}
		if err := e.read(scratch, write); err != nil {
			return err
		}
	}
	return w.Flush()
}

func (s *Snapshot) addChecksums(scratch *Scratch) error {
	sums := make(map[*Tensor]uint32, len(s.added))
	for _, e := range s.added {
		err := e.read(scratch, func(b []byte) error {
			sums[e.Tensor] = safetensors.AddToSum(sums[e.Tensor], b)
			return nil
		})
		if err != nil {
			return err
		}
	}
	var list strings.Builder
	inNameOrder := s.addedInNameOrder()
	for _, t := range inNameOrder {
		list.WriteString(formatSum(sums[t]))
	}
	s.meta[keyDataSums] = list.String()
	s.meta[keyHeaderSum] = HeaderSum(inNameOrder, s.meta)
	return nil
}
