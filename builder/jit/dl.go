//go:build (linux || darwin) && (amd64 || arm64)

package jit

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
)

var errPlatform error

// dlopen runs the library's constructors on a thread that then ends, since they may
// change its floating-point mode: one that is linked with -ffast-math does.
func dlopen(path string) (handle uintptr, err error) {
	var loading sync.WaitGroup
	loading.Go(func() {
		runtime.LockOSThread() // and never unlock, so that Go runs nothing else on it
		handle, err = purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	})
	loading.Wait()
	return handle, err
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
