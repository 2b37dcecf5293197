//go:build !race

package kernel

import (
	"unsafe"

	"github.com/simdop/simdop/adam/internal/rule"
)

func raceStep(*Kernel, *Args, int, int, rule.Flags)      {}
func raceRead([]byte)                                    {}
func raceMove(Move, unsafe.Pointer, unsafe.Pointer, int) {}
