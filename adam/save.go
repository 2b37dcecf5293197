package adam

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

// SaveFile writes every parameter's value and state to one safetensors file.
// It writes beside path, syncs and renames, so that whatever happens, path holds
// a whole checkpoint or what it held before.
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
	if err := replaceFile(path, o.snapshot(meta).write); err != nil {
		return fmt.Errorf("adam: saving %s: %w", path, err)
	}
	return nil
}

// A snapshot is a checkpoint whose data is still in the optimizer's memory.
type snapshot struct {
	safetensors.Header
	memory map[*safetensors.Tensor][]byte
}

func (o *Optimizer) snapshot(meta map[string]string) *snapshot {
	c := &snapshot{memory: map[*safetensors.Tensor][]byte{}}
	c.Meta = map[string]string{keyVersion: formatVersion, keySeed: strconv.FormatUint(o.opts.Seed, 10)}
	maps.Copy(c.Meta, meta)
	add := func(name string, dtype safetensors.DType, shape []int64, p unsafe.Pointer) {
		t := &safetensors.Tensor{Name: name, DType: dtype, Shape: shape}
		c.Tensors, c.memory[t] = append(c.Tensors, t), unsafe.Slice((*byte)(p), int(t.Elements())*dtype.Size())
	}
	// AMSGrad may have been turned on since the last step.
	allocateState(slices.DeleteFunc(slices.Clone(o.slots), func(s *slot) bool { return s.steps == 0 }))
	for _, s := range o.slots {
		shape := s.fileShape()
		add(s.name, dtypes[s.kernel.Value], shape, s.Value)
		if s.steps == 0 {
			continue
		}
		add(s.name+suffixes[roleStep], "I64", []int64{}, unsafe.Pointer(&s.steps))
		for _, r := range stateRoles {
			if p, t := s.state(r); s.uses(r) {
				add(s.name+suffixes[r], dtypes[t], shape, *p)
			}
		}
	}
	// Widest first, which leaves every tensor aligned.
	slices.SortStableFunc(c.Tensors, func(a, b *safetensors.Tensor) int { return b.DType.Size() - a.DType.Size() })
	return c
}

// pieces yields t's data as the file has it.
func (c *snapshot) pieces(t *safetensors.Tensor, yield func([]byte)) {
	for piece := range slices.Chunk(c.memory[t], pieceSize) {
		if cpu.IsBigEndian {
			piece = slices.Clone(piece)
		}
		swapIfBigEndian(piece, t.DType.Size())
		yield(piece)
	}
}

func (c *snapshot) write(to io.Writer) error {
	var sums strings.Builder
	for _, t := range inNameOrder(&c.Header) {
		var sum uint32
		c.pieces(t, func(b []byte) { sum = addToSum(sum, b) })
		sums.WriteString(formatSum(sum))
	}
	c.Meta[keyDataSums] = sums.String()
	c.Meta[keyHeaderSum] = headerSum(&c.Header)
	header, err := c.Encode()
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, pieceSize/2)
	write := func(b []byte) { _, _ = w.Write(b) } // Flush returns the first error
	write(header)
	for _, t := range c.Tensors {
		c.pieces(t, write)
	}
	return w.Flush()
}

// replaceFile gives path new content, or leaves it as it was.
func replaceFile(path string, write func(io.Writer) error) error {
	mode := os.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if mode = old.Mode(); !mode.IsRegular() {
			return errNotRegular
		}
	}
	// Not os.CreateTemp, whose files only their owner can read.
	f, err := os.OpenFile(fmt.Sprintf("%s.%08x.partial", path, rand.Uint32()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = cmp.Or(write(f), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // makes the rename durable, on the systems that can
		_ = dir.Close()
	}
	return nil
}
