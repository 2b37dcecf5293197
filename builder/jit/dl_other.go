//go:build !((linux || darwin) && (amd64 || arm64))

package jit

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
)

var errPlatform = fmt.Errorf("loading a library on %s/%s: %w; use simdop gen", runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)

func dlopen(string) (uintptr, error)         { return 0, errPlatform }
func dlsym(uintptr, string) (uintptr, error) { return 0, errPlatform }
func register(_, _ []reflect.Type, _ uintptr) (reflect.Value, error) {
	return reflect.Value{}, errPlatform
}
