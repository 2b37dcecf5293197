//go:build mpi && cgo && unix

package mpi

/*
#cgo pkg-config: ompi-c
#include <mpi.h>
#include <signal.h>

// Libraries that MPI loads may install handlers that do not run on Go's signal stacks, and
// that turn a nil dereference into a crash. Those of Go are put back.
static int init_keeping_signals(int *provided) {
	enum { classic = 32 };
	struct sigaction before[classic];
	int known[classic];
	for (int s = 1; s < classic; s++) known[s] = sigaction(s, NULL, &before[s]) == 0;
	int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, provided);
	for (int s = 1; s < classic; s++) {
		if (known[s] && before[s].sa_handler != SIG_DFL) sigaction(s, &before[s], NULL);
	}
	return code;
}
*/
import "C"

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/simdop/simdop/adam/internal/shard"
)

var started atomic.Bool

// start initializes MPI on a thread of its own, since that thread must finalize it too. Calls
// in between come from whichever thread runs the caller, one at a time, as MPI_THREAD_SERIALIZED allows.
func start() (*World, error) {
	var initialized C.int
	if started.Swap(true) || C.MPI_Initialized(&initialized) != C.MPI_SUCCESS || initialized != 0 {
		return nil, errors.New("mpi: MPI was started before, and a process can start it only once")
	}
	result, finalize := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		var provided C.int
		err := errorOf("MPI_Init_thread", C.init_keeping_signals(&provided))
		if err == nil && provided < C.MPI_THREAD_SERIALIZED {
			err = errors.New("mpi: this MPI lacks MPI_THREAD_SERIALIZED, which Go's threads need")
		}
		result <- err
		if err == nil {
			<-finalize
			result <- errorOf("MPI_Finalize", C.MPI_Finalize())
		}
		runtime.UnlockOSThread()
	}()
	if err := <-result; err != nil {
		return nil, err
	}
	c := newComm()
	shareCPUs(c)
	if c.err != nil {
		return nil, c.err
	}
	stop := func() error {
		err := c.free()
		close(finalize)
		return cmp.Or(err, <-result)
	}
	return &World{shard.NewWorld(c, c.rank, c.size), stop}, nil
}

// shareCPUs divides GOMAXPROCS by the number of ranks on this host that may run where this one may.
func shareCPUs(c *comm) {
	var handle C.MPI_Comm
	if !c.ok("MPI_Comm_split_type", C.MPI_Comm_split_type(c.handle, C.MPI_COMM_TYPE_SHARED, 0, C.MPI_INFO_NULL, &handle)) {
		return
	}
	var size C.int
	c.ok("MPI_Comm_size", C.MPI_Comm_size(handle, &size))
	mine := allowedCPUs()
	all := make([]byte, int(size)*len(mine))
	n := C.int(len(mine))
	c.ok("MPI_Allgather", C.MPI_Allgather(address(mine), n, C.MPI_BYTE, address(all), n, C.MPI_BYTE, handle))
	c.ok("MPI_Comm_free", C.MPI_Comm_free(&handle))
	sharers := 0
	for theirs := range slices.Chunk(all, len(mine)) {
		if !slices.EqualFunc(mine, theirs, func(a, b byte) bool { return a&b == 0 }) {
			sharers++
		}
	}
	if sharers > 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0)/sharers, 1))
	}
}

func address(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }
