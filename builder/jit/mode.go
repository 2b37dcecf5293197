package jit

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/simdop/simdop/builder/internal/library"
)

// keepingMode returns call, followed by putting the floating-point mode back. The mode
// belongs to a thread, and Go's code takes it for granted.
func (m *Module) keepingMode(call func([]reflect.Value) []reflect.Value) (func([]reflect.Value) []reflect.Value, error) {
	save, err := m.modeFunction(library.SaveMode)
	if err != nil {
		return nil, err
	}
	restore, err := m.modeFunction(library.RestoreMode)
	if err != nil {
		return nil, err
	}
	return func(args []reflect.Value) []reflect.Value {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		mode := unsafe.Pointer(new([library.ModeWords]uint64))
		save(mode)
		defer restore(mode)
		return call(args)
	}, nil
}

func (m *Module) modeFunction(name string) (func(unsafe.Pointer), error) {
	address, err := dlsym(m.handle, name)
	if err != nil {
		return nil, err
	}
	function, err := register([]reflect.Type{reflect.TypeFor[unsafe.Pointer]()}, nil, address)
	if err != nil {
		return nil, err
	}
	return function.Interface().(func(unsafe.Pointer)), nil
}
