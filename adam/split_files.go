package adam

import (
	"cmp"
	"io"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// Only rank 0 touches files. To save, it runs the plain code, and asks the others for each
// piece of their state. To load, every rank runs the plain code, on bytes that rank 0
// hands round, and keeps its shard of each piece. A nil split stands for a plain optimizer.

func (p *split) hasFiles() bool { return p == nil || p.Rank == 0 }

// gather is [slot.readState] for elements of any shard. All ranks call it, and get them.
func (p *split) gather(s *slot, r rule.Role, first, n int, dst unsafe.Pointer, as format.Format) {
	if p == nil {
		s.readState(r, first, n, dst, as)
		return
	}
	for part := range s.shards(first, n) {
		into := as.Bytes(dst, part.lo-first, part.hi-first)
		if part.rank == p.Rank {
			s.readState(r, part.lo, part.hi-part.lo, address(into), as)
		}
		p.Broadcast(into, part.rank)
	}
}

// The last request of a save.
const noMoreRequests = -1

// saving runs save where the files are, and returns its error on every rank.
func (o *Optimizer) saving(save func() error) error {
	p := o.split
	if p == nil {
		return save()
	}
	if p.Rank == 0 {
		err := save()
		p.ShareInt(noMoreRequests, 0)
		return p.ShareError(err, 0)
	}
	room := new(checkpoint.Scratch)
	for {
		request := int(p.ShareInt(0, 0))
		if request == noMoreRequests || p.Err() != nil {
			return p.ShareError(nil, 0)
		}
		s, r, first := o.slots[request/int(kernel.Roles)], rule.Role(request)%kernel.Roles, int(p.ShareInt(0, 0))
		p.gather(s, r, first, min(checkpoint.PieceLen, s.Len-first), unsafe.Pointer(room), s.Kernel.Format(r).Plain())
	}
}

// request has the other ranks join in gathering a piece of a buffer of the slot with an index.
func (p *split) request(index int, r rule.Role, first int) {
	if p != nil {
		p.ShareInt(int64(index)*int64(kernel.Roles)+int64(r), 0)
		p.ShareInt(int64(first), 0)
	}
}

// guard returns write, which then fails if state has not arrived, so that no file is made of what did.
func (p *split) guard(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error { return cmp.Or(write(w), p.failure()) }
}

// path returns rank 0's.
func (p *split) path(path string) string {
	if p == nil {
		return path
	}
	return p.ShareText(path, 0)
}

// findModel returns the file of weights that rank 0's path stands for.
func (p *split) findModel(path string) (file string, err error) {
	if p.hasFiles() {
		file, err = checkpoint.FindModel(path)
		err = fileError("loading", path, err)
	}
	if p != nil {
		err = p.ShareError(err, 0)
	}
	return p.path(file), err
}

// open is the [checkpoint.Opener] of rank 0's files.
func (p *split) open(path string) (f checkpoint.Opened, err error) {
	if p.hasFiles() {
		f, err = checkpoint.Open(path)
	}
	if p == nil {
		return f, err
	}
	if err := p.ShareError(err, 0); err != nil {
		return checkpoint.Opened{}, err
	}
	if f.ReaderAt, f.Size = p.source(f.ReaderAt, f.Size); f.Closer == nil {
		f.Closer = io.NopCloser(nil)
	}
	return f, nil
}

// source returns rank 0's reader and size.
func (p *split) source(r io.ReaderAt, size int64) (io.ReaderAt, int64) {
	if p == nil {
		return r, size
	}
	return sharedReader{p, r}, p.ShareInt(size, 0)
}

// A sharedReader needs the same reads on every rank. They follow from the file and the
// parameters, which are the same.
type sharedReader struct {
	*split
	io.ReaderAt
}

func (r sharedReader) ReadAt(b []byte, offset int64) (n int, err error) {
	if r.Rank == 0 {
		n, err = r.ReaderAt.ReadAt(b, offset)
	}
	if n = int(r.ShareInt(int64(n), 0)); r.Err() != nil {
		return 0, r.Err()
	}
	if r.Broadcast(b[:n], 0); r.Err() != nil {
		return 0, r.Err()
	}
	if n < len(b) {
		return n, r.ShareError(cmp.Or(err, io.ErrUnexpectedEOF), 0)
	}
	return n, nil
}
