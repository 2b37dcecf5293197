//go:build (linux || darwin) && (amd64 || arm64)

package jit

import (
	"fmt"

	"github.com/ebitengine/purego"
)

var errPlatform error

func dlopen(path string) (uintptr, error) {
	return purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
}

func dlsym(handle uintptr, name string) (uintptr, error) { return purego.Dlsym(handle, name) }

func register(function any, address uintptr) (err error) {
	defer func() {
		if reason := recover(); reason != nil { // as for too many arguments
			err = fmt.Errorf("%v", reason)
		}
	}()
	purego.RegisterFunc(function, address)
	return nil
}
