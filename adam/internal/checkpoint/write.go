package checkpoint

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// A Snapshot is a file to be written. It holds no data, only each tensor's [Source]. The zero Snapshot is empty.
type Snapshot struct {
	header    safetensors.Header
	entries   []entry
	minHeader int // the fewest bytes that the header can take
	stamped   bool
}

type entry struct {
	*Tensor
	data Source
}

// A Source returns n elements of a tensor from first on, in the host's byte order: from
// its own memory, or in scratch.
type Source func(first, n int, scratch *Scratch) []byte

// Add adds a tensor. It fails as soon as the header cannot keep to its limit.
func (s *Snapshot) Add(name string, dtype DType, shape []int64, data Source) error {
	s.minHeader += safetensors.MinEntry + len(name)
	if s.minHeader > safetensors.MaxHeader {
		return safetensors.ErrTooLarge
	}
	s.entries = append(s.entries, entry{&Tensor{Name: name, DType: dtype, Shape: shape}, data})
	return nil
}

// Seal adds the metadata, and lays the tensors out. With a stamp, the file gets
// checksums too. Seal refuses a file past the format's limits, and reads no data.
func (s *Snapshot) Seal(meta map[string]string, stamp *Stamp) error {
	added := s.entries
	s.entries = make([]entry, 0, len(added))
	for size := 8; size > 0; size /= 2 { // widest first, which leaves every tensor aligned
		for _, e := range added {
			if e.DType.Size() == size {
				s.entries = append(s.entries, e)
				s.header.Tensors = append(s.header.Tensors, e.Tensor)
			}
		}
	}
	s.header.Meta = map[string]string{}
	maps.Copy(s.header.Meta, meta)
	s.stamped = stamp != nil
	if s.stamped {
		s.header.Meta[keyVersion] = strconv.Itoa(stamp.Version)
		s.header.Meta[keySeed] = strconv.FormatUint(stamp.Seed, 10)
		if stamp.Version > 1 {
			rules, _ := json.Marshal(stamp.Rules) // strings cannot fail
			s.header.Meta[keyRules] = string(rules)
		}
		// Placeholders as long as the checksums, which Write fills in.
		s.header.Meta[keyDataSums] = strings.Repeat(formatSum(0), len(added))
		s.header.Meta[keyHeaderSum] = formatSum(0)
	}
	_, err := s.header.Layout()
	return err
}

// read yields e's data in pieces, in the file's byte order.
func (e entry) read(scratch *Scratch, yield func([]byte)) {
	for first, n := range Pieces(int(e.Elements())) {
		piece := e.data(first, n, scratch)
		if cpu.IsBigEndian {
			piece = slices.Clone(piece)
		}
		swapIfBigEndian(piece, e.DType.Size())
		yield(piece)
	}
}

// Write writes a sealed snapshot.
func (s *Snapshot) Write(to io.Writer) error {
	scratch := new(Scratch)
	if s.stamped {
		s.addChecksums(scratch)
	}
	header, err := s.header.Encode()
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, PieceLen)
	write := func(b []byte) { _, _ = w.Write(b) } // Flush returns the first error
	write(header)
	for _, e := range s.entries {
		e.read(scratch, write)
	}
	return w.Flush()
}

func (s *Snapshot) addChecksums(scratch *Scratch) {
	sums := make(map[*Tensor]uint32, len(s.entries))
	for _, e := range s.entries {
		e.read(scratch, func(b []byte) { sums[e.Tensor] = addToSum(sums[e.Tensor], b) })
	}
	var list strings.Builder
	inNameOrder := s.header.InNameOrder()
	for _, t := range inNameOrder {
		list.WriteString(formatSum(sums[t]))
	}
	s.header.Meta[keyDataSums] = list.String()
	s.header.Meta[keyHeaderSum] = HeaderSum(inNameOrder, s.header.Meta)
}
