//go:build (linux || darwin) && (amd64 || arm64)

package jit

import (
	"fmt"
	"reflect"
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

// register returns the C function at address as a Go function of the given types.
func register(params, results []reflect.Type, address uintptr) (function reflect.Value, err error) {
	defer func() {
		if reason := recover(); reason != nil { // as for too many arguments
			err = fmt.Errorf("%v", reason)
		}
	}()
	pointer := reflect.New(reflect.FuncOf(params, results, false))
	purego.RegisterFunc(pointer.Interface(), address)
	return pointer.Elem(), nil
}
