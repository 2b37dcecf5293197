package adam

import (
	"bufio"
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// SaveFile writes every parameter's value and state to one safetensors file.
// It writes beside path, syncs and renames, so that whatever happens, path holds
// a whole checkpoint or what it held before. It follows symbolic links, and a file
// that it replaces keeps its mode and, where the system allows, its owner.
//
// meta carries what else the caller needs to resume: its step, loss scale, place
// in the data. It must be UTF-8, and no key may start with "simdop.".
// Hyperparameters are not saved.
func (o *Optimizer) SaveFile(path string, meta map[string]string) error {
	for key, value := range meta {
		if isOwnKey(key) {
			return errorf(ErrName, "meta key %q starts with %q, which checkpoints reserve", key, ownPrefix)
		}
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return errorf(ErrConfig, "meta entry %q is not UTF-8; encode binary data first", key)
		}
	}
	if err := cmp.Or(o.halfLoaded, o.bind()); err != nil {
		return err
	}
	c, err := o.snapshot(meta)
	if err == nil {
		err = atomicfile.Write(path, c.write)
	}
	if err != nil {
		return fileError("saving", path, err)
	}
	return nil
}

// A snapshot is a checkpoint whose data is still in the optimizer's memory.
type snapshot struct {
	safetensors.Header
	data []unsafe.Pointer // of each tensor
}

// snapshot refuses a checkpoint past the format's limits before it reads any data.
func (o *Optimizer) snapshot(meta map[string]string) (*snapshot, error) {
	count, atLeast := 0, 0
	for s, r := range o.saved {
		count++
		if atLeast += safetensors.MinEntry + len(s.name) + len(suffixes[r]) + sumDigits; atLeast > safetensors.MaxHeader {
			return nil, safetensors.ErrTooLarge
		}
	}
	// AMSGrad may have been turned on since the last step.
	allocateState(slices.DeleteFunc(slices.Clone(o.slots), func(s *slot) bool { return s.steps == 0 }))

	c := &snapshot{data: make([]unsafe.Pointer, 0, count)}
	c.Tensors = make([]*safetensors.Tensor, 0, count)
	for _, size := range []int{8, 4, 2} { // widest first, which leaves every tensor aligned
		for s, r := range o.saved {
			if dtype, data := s.stored(r); dtype.Size() == size {
				t := &safetensors.Tensor{Name: s.name + suffixes[r], DType: dtype}
				if r != roleStep {
					t.Shape = s.fileShape()
				}
				c.Tensors, c.data = append(c.Tensors, t), append(c.data, data)
			}
		}
	}
	c.Meta = map[string]string{
		keyVersion: formatVersion,
		keySeed:    strconv.FormatUint(o.opts.Seed, 10),
		// These two hold the checksums' room.
		keyDataSums:  strings.Repeat(formatSum(0), count),
		keyHeaderSum: formatSum(0),
	}
	maps.Copy(c.Meta, meta)
	_, err := c.Layout()
	return c, err
}

// saved yields every tensor that a checkpoint of o has.
func (o *Optimizer) saved(yield func(*slot, role) bool) {
	for _, s := range o.slots {
		for _, r := range [...]role{roleValue, roleStep, roleM, roleV, roleVMax, roleMaster} {
			if (r == roleValue || s.steps > 0 && s.uses(r)) && !yield(s, r) {
				return
			}
		}
	}
}

// stored returns the type and the memory of one of s's tensors.
func (s *slot) stored(r role) (safetensors.DType, unsafe.Pointer) {
	if r == roleStep {
		return "I64", unsafe.Pointer(&s.steps)
	}
	p, t := s.state(r)
	return dtypes[t], *p
}

// pieces yields the data of tensor i as the file has it.
func (c *snapshot) pieces(i int, yield func([]byte)) {
	t := c.Tensors[i]
	for piece := range slices.Chunk(unsafe.Slice((*byte)(c.data[i]), t.Bytes()), pieceSize) {
		if cpu.IsBigEndian {
			piece = slices.Clone(piece)
		}
		swapIfBigEndian(piece, t.DType.Size())
		yield(piece)
	}
}

func (c *snapshot) write(to io.Writer) error {
	sums := make(map[*safetensors.Tensor]uint32, len(c.Tensors))
	for i, t := range c.Tensors {
		c.pieces(i, func(b []byte) { sums[t] = addToSum(sums[t], b) })
	}
	var list strings.Builder
	inNameOrder := c.InNameOrder()
	for _, t := range inNameOrder {
		list.WriteString(formatSum(sums[t]))
	}
	c.Meta[keyDataSums] = list.String()
	c.Meta[keyHeaderSum] = headerSum(inNameOrder, c.Meta)
	header, err := c.Encode()
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, pieceSize/2)
	write := func(b []byte) { _, _ = w.Write(b) } // Flush returns the first error
	write(header)
	for i := range c.Tensors {
		c.pieces(i, write)
	}
	return w.Flush()
}
