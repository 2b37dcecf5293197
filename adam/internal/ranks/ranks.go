// Package ranks is the seam between package adam, which knows what to send, and package
// mpi, which knows how. It also lets processes agree on a call, and share an error.
package ranks

import (
	"encoding/binary"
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

// A Group is the processes of a job, as one of them sees it.
type Group struct {
	Comm
	Rank, Size int
	Optimizers int // made so far

	call    Call
	verdict [verdictSize]byte
	all     []byte
	number  [8]byte
}

// NewOptimizer returns an *adam.Optimizer for an adam.Options. Package adam sets it, and so exports nothing.
var NewOptimizer func(g *Group, opts any) (any, error)

// Bytes returns the memory of some numbers. All ranks have one byte order.
func Bytes(x []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 8*len(x))
}

// ShareInt returns the root's n.
func (g *Group) ShareInt(n int64, root int) int64 {
	binary.LittleEndian.PutUint64(g.number[:], uint64(n))
	g.Broadcast(g.number[:], root)
	return int64(binary.LittleEndian.Uint64(g.number[:]))
}

// ShareText returns the root's text.
func (g *Group) ShareText(text string, root int) string {
	n := g.ShareInt(int64(len(text)), root)
	if g.Err() != nil {
		return ""
	}
	b := make([]byte, n)
	copy(b, text)
	g.Broadcast(b, root)
	return string(b)
}
