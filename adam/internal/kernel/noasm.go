//go:build purego || !(amd64 || arm64)

package kernel

import (
	"unsafe"

	"github.com/simdop/simdop/simd"
)

var assembly map[simd.Target]routines

func prefetch(unsafe.Pointer, int) {}
