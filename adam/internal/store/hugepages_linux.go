package store

import (
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The runtime reads this setting once, and only from the environment: the go command
// refuses it in go.mod and in a //go:debug line.
var hugePagesDisabled = disablesHugePages(os.Getenv("GODEBUG"))

// disablesHugePages reads disablethp as the runtime does: the last number counts.
func disablesHugePages(godebug string) bool {
	disabled := false
	for setting := range strings.SplitSeq(godebug, ",") {
		key, value, _ := strings.Cut(setting, "=")
		n, err := strconv.ParseInt(value, 10, 32)
		if key == "disablethp" && err == nil {
			disabled = n != 0
		}
	}
	return disabled
}

// preferHugePages is for memory that is read at random, where finding the pages takes most of the time.
func preferHugePages(memory []byte) {
	if hugePagesDisabled {
		return // the advice would override the runtime's
	}
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % uintptr(os.Getpagesize()))
	_ = unix.Madvise(memory[skip:], unix.MADV_HUGEPAGE) // it is only advice
}
