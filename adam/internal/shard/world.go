package shard

import (
	"encoding/binary"
	"slices"
	"unsafe"
)

// A Comm moves bytes between processes. Every rank makes the same calls. After a failure
// they do nothing, and Err tells why.
type Comm interface {
	// AllGather fills all with each rank's mine, in rank order. They have one length.
	AllGather(all, mine []byte)
	// Broadcast gives b the content that it has on the root.
	Broadcast(b []byte, root int)

	// Mailboxes returns set 0 or 1 of the memory for exchanges: a box to and from each
	// rank. All have one size, a multiple of 1 KB. One set is filled while the other travels.
	Mailboxes(set int) (out, in [][]byte)
	// Start begins to exchange so many bytes of each box of a set. The last exchange has been waited for.
	Start(set int, out, in []int)
	// Progress moves the exchange along, and does not wait.
	Progress()
	// Wait ends the exchange, if there is one.
	Wait()

	Err() error
}

// A World is the processes of a job, as one of them sees it. Its optimizers share it.
type World struct {
	comm       Comm
	rank, size int
	optimizers int // how many have joined

	call   call
	number [8]byte // scratch
}

// NewWorld returns the world of a process with the given rank.
func NewWorld(comm Comm, rank, size int) *World { return &World{comm: comm, rank: rank, size: size} }

// Rank returns this process's number, from 0.
func (w *World) Rank() int { return w.rank }

// Size returns the number of processes.
func (w *World) Size() int { return w.size }

// Err returns why bytes no longer move between the ranks, or nil.
func (w *World) Err() error { return w.comm.Err() }

// AllGather fills all with each rank's numbers, in rank order. All ranks have one byte order.
func (w *World) AllGather(all, mine []float64) { w.comm.AllGather(bytesOf(all), bytesOf(mine)) }

func bytesOf(x []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 8*len(x))
}

// shareInt returns the root's n.
func (w *World) shareInt(n int64, root int) int64 {
	binary.LittleEndian.PutUint64(w.number[:], uint64(n))
	w.comm.Broadcast(w.number[:], root)
	return int64(binary.LittleEndian.Uint64(w.number[:]))
}

// shareText returns the root's text.
func (w *World) shareText(text string, root int) string {
	n := w.shareInt(int64(len(text)), root)
	if w.Err() != nil {
		return ""
	}
	b := make([]byte, n)
	copy(b, text)
	w.comm.Broadcast(b, root)
	return string(b)
}

// resized returns x with n elements of any content.
func resized[T any](x []T, n int) []T { return slices.Grow(x[:0], n)[:n] }
