package adam

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/atomicfile"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/safetensors"
)

// LoadFile restores every parameter's value and state, and the seed, from a file
// that [Optimizer.SaveFile] wrote or that PyTorch wrote under the same names.
// Add the parameters first. It returns the meta that was saved.
//
// The whole file is verified before anything changes, and is then read into
// place. Only an I/O failure in that second pass, or a file that is rewritten
// during the load, can leave changes. Each is an error, and then steps and saves
// fail until a load succeeds.
func (o *Optimizer) LoadFile(path string) (meta map[string]string, err error) {
	if err := o.bind(); err != nil {
		return nil, err
	}
	if meta, err = o.loadFile(path); err != nil {
		return nil, fileError("loading", path, err)
	}
	return meta, nil
}

var errChanged = safetensors.Errorf("the file changed while it was being read")

func (o *Optimizer) loadFile(path string) (map[string]string, error) {
	// Before opening it, since opening a named pipe waits for a writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, atomicfile.ErrNotRegular
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return o.load(f, info.Size())
}

func (o *Optimizer) load(file io.ReaderAt, size int64) (map[string]string, error) {
	h, start, err := safetensors.Read(file, size)
	if err != nil {
		return nil, changedIfShort(err)
	}
	l := &loader{Header: h, file: file, start: start, size: size, seed: o.opts.Seed, scratch: make([]byte, pieceSize)}
	if err := l.readOwnKeys(); err != nil {
		return nil, err
	}
	if l.places, err = o.match(h, l.ours); err != nil {
		return nil, err
	}
	if err := l.verify(); err != nil {
		return nil, err
	}
	if err := l.restore(o.slots); err != nil {
		o.halfLoaded = errorf(ErrCheckpoint, "a load failed part of the way through (%v); load a checkpoint again", err)
		return nil, err
	}
	o.halfLoaded, o.opts.Seed = nil, l.seed
	maps.DeleteFunc(h.Meta, func(key, _ string) bool { return isOwnKey(key) })
	return h.Meta, nil
}

// changedIfShort explains a read that ended before the size that the file had.
func changedIfShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errChanged
	}
	return err
}

// A loader takes one file into an optimizer.
type loader struct {
	*safetensors.Header
	file        io.ReaderAt
	start, size int64 // where its data starts and ends
	ours        bool  // it has a version and checksums
	seed        uint64
	places      map[*safetensors.Tensor]place
	scratch     []byte

	// What the first pass found.
	sums  map[*safetensors.Tensor]uint32
	steps map[*slot]int64
}

func (l *loader) readOwnKeys() (err error) {
	for key := range l.Meta {
		l.ours = l.ours || isOwnKey(key)
	}
	if !l.ours {
		return nil
	}
	if v := l.Meta[keyVersion]; v != formatVersion {
		return safetensors.Errorf("its format version is %q, and this release reads %q; it is corrupt, or needs a newer simdop", v, formatVersion)
	}
	if l.seed, err = strconv.ParseUint(l.Meta[keySeed], 10, 64); err != nil {
		return safetensors.Errorf("the header is corrupt: the seed is %q", l.Meta[keySeed])
	}
	return nil
}

// A sink takes one tensor's data. Where it has memory the data is read straight
// into that, and otherwise into the scratch space; use then gets each piece, in
// the host's byte order. The zero sink drops the data.
type sink struct {
	memory []byte
	use    func(piece []byte)
}

// pass reads every tensor into its sink, and returns the checksums of what it
// read. It fails if the file's header is no longer the one that was matched.
func (l *loader) pass(sinkFor func(*safetensors.Tensor) sink) (map[*safetensors.Tensor]uint32, error) {
	r := bufio.NewReaderSize(io.NewSectionReader(l.file, l.start, l.size-l.start), pieceSize/2)
	sums := make(map[*safetensors.Tensor]uint32, len(l.Tensors))
	for _, t := range l.Tensors {
		to := sinkFor(t)
		for done := int64(0); done < t.Bytes(); done += pieceSize {
			piece := l.scratch[:min(t.Bytes()-done, pieceSize)]
			if to.memory != nil {
				piece = to.memory[done:][:len(piece)]
			}
			if _, err := io.ReadFull(r, piece); err != nil {
				return nil, changedIfShort(err)
			}
			sums[t] = addToSum(sums[t], piece)
			swapIfBigEndian(piece, t.DType.Size())
			if to.use != nil {
				to.use(piece)
			}
		}
	}
	if same, err := l.StillIn(l.file); !same {
		return nil, cmp.Or(changedIfShort(err), errChanged)
	}
	return sums, nil
}

// verify is the first pass. It keeps nothing but the checksums and step counts.
func (l *loader) verify() (err error) {
	counts := map[*safetensors.Tensor]float64{}
	l.sums, err = l.pass(func(t *safetensors.Tensor) sink {
		if l.places[t].role != roleStep {
			return sink{}
		}
		return sink{use: func(b []byte) { counts[t] = scalar(t.DType, b) }}
	})
	if err == nil && l.ours {
		err = l.checkSums()
	}
	if err != nil {
		return err
	}
	l.steps = map[*slot]int64{}
	for t, n := range counts {
		if !(n >= 0 && n < 1<<53) || n != float64(int64(n)) {
			return safetensors.Errorf("tensor %q is %v; a step count is a whole number from 0 to below 2^53", t.Name, n)
		}
		l.steps[l.places[t].slot] = int64(n)
	}
	return nil
}

func (l *loader) checkSums() error {
	const advice = `(after an edit on purpose, drop the metadata that starts with "` + ownPrefix + `")`
	want, inNameOrder := l.Meta[keyDataSums], l.InNameOrder()
	if headerSum(inNameOrder, l.Meta) != l.Meta[keyHeaderSum] || len(want) != sumDigits*len(l.Tensors) {
		return safetensors.Errorf("the header is corrupt: its checksum is wrong %s", advice)
	}
	for i, t := range inNameOrder {
		if formatSum(l.sums[t]) != want[i*sumDigits:][:sumDigits] {
			return safetensors.Errorf("tensor %q is corrupt: its checksum is wrong %s", t.Name, advice)
		}
	}
	return nil
}

func scalar(d safetensors.DType, b []byte) float64 {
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

// restore is the second pass. It must read the very bytes that the first verified.
func (l *loader) restore(slots []*slot) error {
	var stepped []*slot
	for _, s := range slots {
		if s.steps = l.steps[s]; s.steps > 0 {
			stepped = append(stepped, s)
		} else {
			s.M, s.V, s.VMax, s.Master = nil, nil, nil, nil
		}
	}
	allocateState(stepped)
	sums, err := l.pass(l.destination)
	if err != nil {
		return err
	}
	if !maps.Equal(sums, l.sums) {
		return errChanged
	}
	hasMaster := map[*slot]bool{}
	for _, at := range l.places {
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

// destination returns the sink that puts t in its place.
func (l *loader) destination(t *safetensors.Tensor) sink {
	at := l.places[t]
	if at.role == roleStep || at.role != roleValue && at.slot.steps == 0 {
		return sink{}
	}
	p, to := at.slot.state(at.role)
	from, done := typeFor(t.DType), 0
	if from == to {
		return sink{memory: to.Bytes(*p, 0, at.slot.length)}
	}
	return sink{use: func(b []byte) {
		n := len(b) / from.Size()
		convert(unsafe.Add(*p, done*to.Size()), to, address(b), from, n)
		done += n
	}}
}

func convert(dst unsafe.Pointer, to kernel.Type, src unsafe.Pointer, from kernel.Type, n int) {
	for i := range n {
		to.Store(dst, i, from.Load(src, i))
	}
}
