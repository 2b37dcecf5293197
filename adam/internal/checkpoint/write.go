package checkpoint

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A Snapshot is a file to be written. It holds no data, only where each tensor's data comes
// from. The zero Snapshot is empty.
type Snapshot struct {
	entries   []*entry // once sealed, in the order of their data
	minHeader int      // the fewest bytes that the header can take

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
	s.entries = append(s.entries, &entry{Tensor: safetensors.NewTensor(name, dtype, shape), source: source})
	return nil
}

// Copy adds those of a model's tensors that isCopied picks, whatever their types. Writing them
// is the first pass over them, which [Model.Verify] must end.
func (s *Snapshot) Copy(base *Model, isCopied func(Located) bool) {
	for original := range base.All {
		if isCopied(original) {
			copied := *original.Tensor // which gets offsets of its own
			s.entries = append(s.entries, &entry{Tensor: &copied, original: original})
		}
	}
}

// layOut gives each entry its offsets. The widest come first, which leaves every tensor aligned.
func (s *Snapshot) layOut() {
	slices.SortStableFunc(s.entries, func(a, b *entry) int { return b.DType.Size() - a.DType.Size() })
	var end int64
	for _, e := range s.entries {
		end = e.PlaceAt(end)
	}
}

func (s *Snapshot) tensors() []*Tensor {
	tensors := make([]*Tensor, len(s.entries))
	for i, e := range s.entries {
		tensors[i] = e.Tensor
	}
	return tensors
}

// Seal adds the metadata, and lays the tensors out. With a stamp, the file gets checksums too.
// Seal refuses a file past the format's limits, and reads no data.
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
		s.meta[keyDataSums] = strings.Repeat(formatSum(0), len(s.entries))
		s.meta[keyHeaderSum] = formatSum(0)
	}
	s.layOut()
	s.headerLength, err = safetensors.Measure(s.meta, s.tensors())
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
	inNameOrder := safetensors.InNameOrder(s.tensors())
	if s.stamped {
		if err := s.addChecksums(inNameOrder, scratch); err != nil {
			return err
		}
	}
	w := bufio.NewWriterSize(to, PieceLen)
	write := func(b []byte) error {
		_, err := w.Write(b)
		return err
	}
	if err := safetensors.Write(s.headerLength, s.meta, inNameOrder, write); err != nil {
		return err
	}
	for _, e := range s.entries {
		if err := e.read(scratch, write); err != nil {
			return err
		}
	}
	return w.Flush()
}

func (s *Snapshot) addChecksums(inNameOrder []*Tensor, scratch *Scratch) error {
	sums := make(map[*Tensor]uint32, len(s.entries))
	for _, e := range s.entries {
		err := e.read(scratch, func(b []byte) error {
			sums[e.Tensor] = safetensors.AddToSum(sums[e.Tensor], b)
			return nil
		})
		if err != nil {
			return err
		}
	}
	var list strings.Builder
	for _, t := range inNameOrder {
		list.WriteString(formatSum(sums[t]))
	}
	s.meta[keyDataSums] = list.String()
	s.meta[keyHeaderSum] = HeaderSum(inNameOrder, s.meta)
	return nil
}
