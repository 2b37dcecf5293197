//go:build mpi && cgo

package mpi

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// allowedCPUs returns a bit for each CPU that this process may run on.
func allowedCPUs() []byte {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		set.Fill()
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&set)), unsafe.Sizeof(set))
}
