package weights

import (
	"cmp"
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
)

const (
	pieceBytes = 128 << 10 // a goroutine's scratch, which stays in its cache
	maxWorkers = 4         // so that their scratch stays under 1 MB
	minPieces  = 2         // for each goroutine, or starting it costs more than it gains
)

// A scratch is a goroutine's room for one piece. Its type aligns it for any element.
type scratch [pieceBytes / 8]uint64

// scratches spares each call the page faults of new memory, which cost more than a small tensor's read.
var scratches = sync.Pool{New: func() any { return new(scratch) }}

// withScratch lends use room for size bytes, up to a piece.
func withScratch(size int, use func(room []byte) error) error {
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	return use(unsafe.Slice((*byte)(unsafe.Pointer(s)), size))
}

// read fills the array at dst, which has t's length. Before it writes, it reads t once
// for its checksum, if it has one, and once for numbers to refuse, if it may have any.
func read(t checkpoint.Located, dst unsafe.Pointer, to format.Format) error {
	if err := checkpoint.CheckType(t.Tensor, to); err != nil {
		return err
	}
	from, _ := checkpoint.FormatOf(t.Tensor)
	r := newReading(t)
	if t.Shard.Stamp != nil {
		err := withScratch(pieceBytes, func(room []byte) error { return t.Shard.CheckSum(t.Tensor, room) })
		if err != nil {
			return err
		}
	}
	if checkpoint.MayNotFit(from, to) {
		err := r.throughScratch(func(_ int, piece []byte) error { return checkpoint.CheckNumbers(t.Tensor, piece, to) })
		if err != nil {
			return err
		}
	}
	if from == to {
		return r.eachPiece(func(first, n int) error { return r.fill(to.Bytes(dst, first, first+n), first) })
	}
	convert := kernel.Converter(to, from, math.MaxInt) // a model passes the caches, even if this tensor does not
	return r.throughScratch(func(first int, piece []byte) error {
		convert.Run(to.At(dst, first), unsafe.Pointer(&piece[0]), len(piece)/from.Size())
		return nil
	})
}

// A reading is passes over one tensor, in pieces that a few goroutines share.
type reading struct {
	tensor           checkpoint.Located
	length, pieceLen int // in elements
	workers          int
}

func newReading(t checkpoint.Located) *reading {
	length := int(t.Elements())
	pieceLen := pieceBytes / t.DType.Size()
	workers := min(length/pieceLen/minPieces, maxWorkers, runtime.GOMAXPROCS(0))
	return &reading{tensor: t, length: length, pieceLen: pieceLen, workers: max(workers, 1)}
}

// fill reads the elements from first on.
func (r *reading) fill(piece []byte, first int) error {
	return r.tensor.Shard.ReadPiece(r.tensor.Tensor, piece, int64(first)*int64(r.tensor.DType.Size()))
}

// throughScratch shows each piece of the tensor to use.
func (r *reading) throughScratch(use func(first int, piece []byte) error) error {
	return r.eachPiece(func(first, n int) error {
		return withScratch(n*r.tensor.DType.Size(), func(piece []byte) error {
			if err := r.fill(piece, first); err != nil {
				return err
			}
			return use(first, piece)
		})
	})
}

// eachPiece gives each goroutine a run of pieces, so that the system reads ahead of it.
// The error is that of the first piece that fails.
func (r *reading) eachPiece(do func(first, n int) error) error {
	if r.length == 0 {
		return nil
	}
	pieces := (r.length-1)/r.pieceLen + 1
	var failures [maxWorkers]error
	work := func(worker int) {
		end := (worker + 1) * pieces / r.workers
		for piece := worker * pieces / r.workers; piece < end && failures[worker] == nil; piece++ {
			first := piece * r.pieceLen
			failures[worker] = do(first, min(r.pieceLen, r.length-first))
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < r.workers; worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	return cmp.Or(failures[:]...)
}
