//go:build unix

package gallery

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// guarded returns a page of zeros between two protected ones, so that a kernel faults if it passes either end.
func guarded[T any](t *testing.T) []T {
	size := os.Getpagesize()
	pages, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(pages) })
	err = unix.Mprotect(pages[size:2*size], unix.PROT_READ|unix.PROT_WRITE)
	if err != nil {
		t.Fatal(err)
	}
	first := (*T)(unsafe.Pointer(&pages[size]))
	return unsafe.Slice(first, size/int(unsafe.Sizeof(*first)))
}
