package adam

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// LoadFile restores every parameter's value and state, and the seed, from a file
// that [Optimizer.SaveFile] wrote or that PyTorch wrote under the same names.
// Add the parameters first. It returns the meta that was saved.
//
// The whole file is verified before anything changes, and is then read into
// place. Only an I/O failure in that second pass leaves changes, and then steps
// and saves fail until a load succeeds.
func (o *Optimizer) LoadFile(path string) (meta map[string]string, err error) {
	if err := o.bind(); err != nil {
		return nil, err
	}
	meta, err = o.loadFile(path)
	if _, ok := errors.AsType[safetensors.FormatError](err); ok {
		return nil, errorf(ErrCheckpoint, "loading %s: %v", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("adam: loading %s: %w", path, err)
	}
	return meta, nil
}

var errNotRegular = errors.New("it is not a regular file")

// refusal is a reason why a file cannot be loaded.
func refusal(format string, args ...any) error {
	return safetensors.FormatError(fmt.Sprintf(format, args...))
}

func (o *Optimizer) loadFile(path string) (map[string]string, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return o.load(f, info.Size())
}

func (o *Optimizer) load(file io.ReaderAt, size int64) (map[string]string, error) {
	h, start, err := safetensors.Read(file, size)
	if err != nil {
		return nil, err
	}
	l := &loader{Header: h, seed: o.opts.Seed, scratch: make([]byte, pieceSize)}
	pass := func() io.Reader {
		return bufio.NewReaderSize(io.NewSectionReader(file, start, size-start), pieceSize/2)
	}
	if err := l.readOwnKeys(); err != nil {
		return nil, err
	}
	if l.places, err = match(o.slots, h, l.ours); err != nil {
		return nil, err
	}
	if err := l.verify(pass()); err != nil {
		return nil, err
	}
	if err := l.restore(o.slots, pass()); err != nil {
		o.halfLoaded = errorf(ErrCheckpoint, "a load failed part of the way through (%v); load a checkpoint again", err)
		return nil, err
	}
	o.halfLoaded, o.opts.Seed = nil, l.seed
	meta := map[string]string{}
	maps.Copy(meta, h.Meta)
	maps.DeleteFunc(meta, func(key, _ string) bool { return isOwnKey(key) })
	return meta, nil
}

// A loader takes one file into an optimizer.
type loader struct {
	*safetensors.Header
	ours    bool // it has a version and checksums
	seed    uint64
	places  map[*safetensors.Tensor]place
	steps   map[*slot]int64
	scratch []byte
}

func (l *loader) readOwnKeys() (err error) {
	if l.ours = slices.ContainsFunc(slices.Collect(maps.Keys(l.Meta)), isOwnKey); !l.ours {
		return nil
	}
	if v := l.Meta[keyVersion]; v != formatVersion {
		return refusal("its format version is %q, and this release reads %q; it is corrupt, or needs a newer simdop", v, formatVersion)
	}
	if l.seed, err = strconv.ParseUint(l.Meta[keySeed], 10, 64); err != nil {
		return refusal("the header is corrupt: the seed is %q", l.Meta[keySeed])
	}
	return nil
}

// pieces reads t's data through the scratch space.
func (l *loader) pieces(r io.Reader, t *safetensors.Tensor, yield func([]byte)) error {
	for left := t.Bytes(); left > 0; left -= pieceSize {
		piece := l.scratch[:min(left, pieceSize)]
		if _, err := io.ReadFull(r, piece); err != nil {
			return err
		}
		yield(piece)
	}
	return nil
}

// verify is the first pass. It keeps nothing but the step counts.
func (l *loader) verify(r io.Reader) error {
	sums := map[*safetensors.Tensor]uint32{}
	counts := map[*safetensors.Tensor]float64{}
	for _, t := range l.Tensors {
		err := l.pieces(r, t, func(b []byte) { sums[t] = addToSum(sums[t], b) })
		if err != nil {
			return err
		}
		if l.places[t].role == roleStep {
			counts[t] = scalar(t.DType, l.scratch[:t.Bytes()])
		}
	}
	if l.ours {
		if err := l.checkSums(sums); err != nil {
			return err
		}
	}
	l.steps = map[*slot]int64{}
	for t, n := range counts {
		if !(n >= 0 && n < 1<<53) || n != float64(int64(n)) {
			return refusal("tensor %q is %v; a step count is a whole number from 0 to 2^53", t.Name, n)
		}
		l.steps[l.places[t].slot] = int64(n)
	}
	return nil
}

func (l *loader) checkSums(sums map[*safetensors.Tensor]uint32) error {
	const advice = `(after an edit on purpose, drop the metadata that starts with "` + ownPrefix + `")`
	want := l.Meta[keyDataSums]
	if headerSum(l.Header) != l.Meta[keyHeaderSum] || len(want) != sumDigits*len(l.Tensors) {
		return refusal("the header is corrupt: its checksum is wrong %s", advice)
	}
	for i, t := range inNameOrder(l.Header) {
		if formatSum(sums[t]) != want[i*sumDigits:][:sumDigits] {
			return refusal("tensor %q is corrupt: its checksum is wrong %s", t.Name, advice)
		}
	}
	return nil
}

func scalar(d safetensors.DType, b []byte) float64 {
	swapIfBigEndian(b, len(b))
	switch p := address(b); d {
	case "I64":
		return float64(*(*int64)(p))
	case "I32":
		return float64(*(*int32)(p))
	default:
		return typeFor(d).Load(p, 0)
	}
}

func typeFor(d safetensors.DType) kernel.Type { return kernel.Type(slices.Index(dtypes[:], d)) }

// restore is the second pass.
func (l *loader) restore(slots []*slot, r io.Reader) error {
	var stepped []*slot
	for _, s := range slots {
		if s.steps = l.steps[s]; s.steps > 0 {
			stepped = append(stepped, s)
		} else {
			s.M, s.V, s.VMax, s.Master = nil, nil, nil, nil
		}
	}
	allocateState(stepped)
	hasMaster := map[*slot]bool{}
	for _, t := range l.Tensors {
		at := l.places[t]
		if err := l.readInto(r, t, at); err != nil {
			return err
		}
		if at.role == roleMaster {
			hasMaster[at.slot] = true
		}
	}
	for _, s := range stepped {
		if s.kernel.Master && !hasMaster[s] {
			convert(s.Master, kernel.Float32, s.Value, s.kernel.Value, s.length)
		}
	}
	return nil
}

func (l *loader) readInto(r io.Reader, t *safetensors.Tensor, at place) error {
	if at.role == roleStep || at.role != roleValue && at.slot.steps == 0 {
		return l.pieces(r, t, func([]byte) {})
	}
	p, to := at.slot.state(at.role)
	from, done := typeFor(t.DType), 0
	if from == to {
		memory := to.Bytes(*p, 0, at.slot.length)
		_, err := io.ReadFull(r, memory)
		swapIfBigEndian(memory, to.Size())
		return err
	}
	return l.pieces(r, t, func(b []byte) {
		swapIfBigEndian(b, from.Size())
		n := len(b) / from.Size()
		convert(unsafe.Add(*p, done*to.Size()), to, address(b), from, n)
		done += n
	})
}

func convert(dst unsafe.Pointer, to kernel.Type, src unsafe.Pointer, from kernel.Type, n int) {
	for i := range n {
		to.Store(dst, i, from.Load(src, i))
	}
}
