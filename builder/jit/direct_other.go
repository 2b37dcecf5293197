//go:build !(amd64 && (linux || darwin) && !purego && !go1.28)

package jit

import (
	"reflect"

	"github.com/simdop/simdop/builder/internal/cdecl"
)

func bindDirectly(reflect.Value, cdecl.Func, uintptr) bool { return false }
