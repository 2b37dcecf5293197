//go:build mpi && cgo && unix

package mpi

/*
#include <mpi.h>
#include <stdlib.h>

// Passing no status keeps a pointer that is none out of Go.
static int test(MPI_Request *r) { int done; return MPI_Test(r, &done, MPI_STATUS_IGNORE); }
static int wait_for(MPI_Request *r) { return MPI_Wait(r, MPI_STATUS_IGNORE); }
*/
import "C"

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unsafe"
)

// A comm is a [shard.Comm] on a communicator of its own, whose errors return.
//
// MPI keeps what an exchange is given after the call that starts it, which cgo does not
// allow of Go's memory, so all that is C's. The other calls block, and keep nothing.
type comm struct {
	handle     C.MPI_Comm
	rank, size int
	err        error

	memory  unsafe.Pointer
	boxes   [][]byte // out and in of set 0, and then of set 1
	counts  []C.int  // to send, to receive, and where each box starts
	request C.MPI_Request
}

const (
	// A larger mailbox falls out of the cache, and a smaller one pays for more messages.
	largestBox = 1 << 20
	allBoxes   = 32 << 20
	// A large message moves only once both sides have called MPI again, so Start keeps calling for this
	// long. Otherwise the ranks take turns to wait for each other's arithmetic, which adds a quarter to a step.
	handshake = 500 * time.Microsecond
	// MPI counts in ints.
	longestMessage = 1 << 30
)

var errClosed = errors.New("mpi: the world is closed")

func newComm() *comm {
	c := &comm{request: C.MPI_REQUEST_NULL}
	var handle C.MPI_Comm
	var rank, size C.int
	if !c.ok("MPI_Comm_dup", C.MPI_Comm_dup(C.MPI_COMM_WORLD, &handle)) ||
		!c.ok("MPI_Comm_set_errhandler", C.MPI_Comm_set_errhandler(handle, C.MPI_ERRORS_RETURN)) ||
		!c.ok("MPI_Comm_rank", C.MPI_Comm_rank(handle, &rank)) || !c.ok("MPI_Comm_size", C.MPI_Comm_size(handle, &size)) {
		return c
	}
	c.handle = handle
	c.rank, c.size = int(rank), int(size)
	box := max(min(largestBox, allBoxes/(4*c.size))&^1023, 1024)
	boxes, counts := 4*c.size*box, 3*c.size
	c.memory = C.malloc(C.size_t(boxes + counts*C.sizeof_int))
	c.boxes = slices.Collect(slices.Chunk(unsafe.Slice((*byte)(c.memory), boxes), box))
	c.counts = unsafe.Slice((*C.int)(unsafe.Add(c.memory, boxes)), counts)
	for rank := range c.size {
		c.counts[2*c.size+rank] = C.int(rank * box)
	}
	return c
}

func (c *comm) free() error {
	handle := c.handle
	C.free(c.memory)
	*c = comm{err: errClosed}
	return errorOf("MPI_Comm_free", C.MPI_Comm_free(&handle))
}

func errorOf(function string, code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var n C.int
	C.MPI_Error_string(code, &text[0], &n)
	return fmt.Errorf("mpi: %s failed: %s", function, C.GoStringN(&text[0], n))
}

// ok keeps the first error, and reports whether there is none.
func (c *comm) ok(function string, code C.int) bool {
	if c.err == nil {
		c.err = errorOf(function, code)
	}
	return c.err == nil
}

func (c *comm) Err() error { return c.err }

func (c *comm) AllGather(all, mine []byte) {
	if c.err == nil && len(all) > math.MaxInt32 {
		c.err = fmt.Errorf("mpi: %d bytes are too many to gather", len(all))
	}
	n := C.int(len(mine))
	if c.err == nil && n > 0 {
		c.ok("MPI_Allgather", C.MPI_Allgather(unsafe.Pointer(&mine[0]), n, C.MPI_BYTE, unsafe.Pointer(&all[0]), n, C.MPI_BYTE, c.handle))
	}
}

func (c *comm) Broadcast(b []byte, root int) {
	for part := range slices.Chunk(b, longestMessage) {
		if c.err == nil {
			c.ok("MPI_Bcast", C.MPI_Bcast(unsafe.Pointer(&part[0]), C.int(len(part)), C.MPI_BYTE, C.int(root), c.handle))
		}
	}
}

func (c *comm) Mailboxes(set int) (out, in [][]byte) {
	return c.boxes[2*set*c.size:][:c.size], c.boxes[(2*set+1)*c.size:][:c.size]
}

func (c *comm) Start(set int, out, in []int) {
	if c.err != nil {
		return
	}
	for rank := range c.size {
		c.counts[rank], c.counts[c.size+rank] = C.int(out[rank]), C.int(in[rank])
	}
	from, to := c.Mailboxes(set)
	starts := &c.counts[2*c.size]
	c.ok("MPI_Ialltoallv", C.MPI_Ialltoallv(address(from[0]), &c.counts[0], starts, C.MPI_BYTE,
		address(to[0]), &c.counts[c.size], starts, C.MPI_BYTE, c.handle, &c.request))
	for start := time.Now(); c.err == nil && c.request != C.MPI_REQUEST_NULL && time.Since(start) < handshake; {
		c.Progress()
	}
}

func (c *comm) Progress() {
	if c.err == nil {
		c.ok("MPI_Test", C.test(&c.request))
	}
}

func (c *comm) Wait() {
	if c.err == nil {
		c.ok("MPI_Wait", C.wait_for(&c.request))
	}
}
