package adam

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages is for memory that is read at random, where finding the pages takes most of the time.
func preferHugePages(memory []byte) {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % uintptr(os.Getpagesize()))
	_ = unix.Madvise(memory[skip:], unix.MADV_HUGEPAGE) // it is only advice
}
