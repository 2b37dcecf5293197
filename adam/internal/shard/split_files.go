package shard

import (
	"cmp"
	"io"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// root is the rank that touches files. To save, it asks the others for each piece of their
// state. To load, it hands every byte round, and each rank keeps its shard of each piece.
const root = 0

func (p *split) OnRoot(find func() (string, error)) (text string, err error) {
	if p.rank == root {
		text, err = find()
	}
	err = p.shareError(err, root)
	return p.shareText(text, root), err
}

func (p *split) Open(open func() (checkpoint.Opened, error)) (f checkpoint.Opened, err error) {
	f.Closer = io.NopCloser(nil)
	if p.rank == root {
		f, err = open()
	}
	if err := p.shareError(err, root); err != nil {
		return checkpoint.Opened{}, err
	}
	f.ReaderAt = sharedReader{p.World, f.ReaderAt}
	f.Size = p.shareInt(f.Size, root)
	return f, nil
}

// A sharedReader gives every rank what the root's source has.
type sharedReader struct {
	*World
	source io.ReaderAt
}

func (r sharedReader) ReadAt(b []byte, offset int64) (n int, err error) {
	if r.rank == root {
		n, err = r.source.ReadAt(b, offset)
	}
	n = int(r.shareInt(int64(n), root))
	if r.Err() == nil {
		r.comm.Broadcast(b[:n], root)
	}
	switch {
	case r.Err() != nil:
		return 0, r.Err()
	case n < len(b):
		return n, r.shareError(cmp.Or(err, io.ErrUnexpectedEOF), root)
	}
	return n, nil
}

// noMoreRequests takes the place of a slot's index at the end of a save.
const noMoreRequests = -1

func (p *split) Save(slots []*store.Slot, save func(Fetch) error) error {
	if p.rank != root {
		p.serve(slots)
		return p.shareError(nil, root)
	}
	err := save(func(index int, r rule.Role, first, n int, to store.Numbers) {
		for _, word := range [...]int{index, int(r), first} {
			p.shareInt(int64(word), root)
		}
		p.Gather(slots[index], r, first, n, to)
	})
	p.shareInt(noMoreRequests, root)
	return p.shareError(err, root)
}

// serve joins in gathering each piece that the root asks for.
func (p *split) serve(slots []*store.Slot) {
	receive := func() int { return int(p.shareInt(0, root)) }
	scratch := new(checkpoint.Scratch)
	for index := receive(); index != noMoreRequests; index = receive() {
		r := rule.Role(receive())
		first := receive()
		if p.Err() != nil {
			return
		}
		s := slots[index]
		to := store.Numbers{Data: unsafe.Pointer(scratch), Format: s.Kernel.Format(r).Plain()}
		p.Gather(s, r, first, min(checkpoint.PieceLen, s.Len-first), to)
	}
}
