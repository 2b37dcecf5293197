//go:build !((linux || darwin) && (amd64 || arm64))

package jit

import (
	"errors"
	"fmt"
	"runtime"
)

var errPlatform = fmt.Errorf("loading a library on %s/%s: %w; use simdop gen", runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)

func dlopen(string) (uintptr, error)         { return 0, errPlatform }
func dlsym(uintptr, string) (uintptr, error) { return 0, errPlatform }
func register(any, uintptr) error            { return errPlatform }
