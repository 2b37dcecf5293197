//go:build cgo

// Command entry is the shared library that hands a caller's addresses to the engine.
// Build it with -buildmode=c-shared. entry.h describes a step.
package main

// #include "entry.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// The structs of entry.h.
type (
	request        = C.struct_simdop_step
	requestOptions = C.struct_simdop_options
	requestGroup   = C.struct_simdop_group
	requestParam   = C.struct_simdop_param
	requestFault   = C.struct_simdop_fault
)

// The constants of entry.h.
const (
	headerGrad            = C.SIMDOP_GRAD
	headerValue           = C.SIMDOP_VALUE
	headerRoles           = C.SIMDOP_ROLES
	headerHyperparameters = C.SIMDOP_HYPERPARAMETERS
)

func main() {}

// simdop_open returns a new session, which serves one optimizer until simdop_close.
//
//export simdop_open
func simdop_open() uintptr {
	s := new(session)
	s.handle = cgo.NewHandle(s)
	return uintptr(s.handle)
}

//export simdop_close
func simdop_close(handle uintptr) { cgo.Handle(handle).Delete() }

//export simdop_step
func simdop_step(r *C.struct_simdop_step) {
	s := sessionOf(uintptr(r.session))
	s.Lock()
	defer s.Unlock()
	result, err := s.stepSafely(r)
	r.grad_norm = C.double(result.GradNorm)
	r.skipped = C.bool(result.Skipped)
	r.fault.kind[0] = 0
	if err != nil {
		writeFault(&r.fault, s.faultOf(err))
	}
}

func writeFault(to *requestFault, f *stepFault) {
	*to = requestFault{index: C.int64_t(f.index), other_index: C.int64_t(f.otherIndex)}
	writeText(to.kind[:], f.kind)
	writeText(to.field[:], f.field)
	writeText(to.other_field[:], f.otherField)
}

// writeText leaves the last byte zero.
func writeText(to []C.char, text string) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&to[0])), len(to)-1), text)
}

// simdop_pack returns 0, or else a second moment that is too large to pack.
//
//export simdop_pack
func simdop_pack(length int64, m, v *float32, pairs unsafe.Pointer) float64 {
	return pack(unsafe.Slice(m, length), unsafe.Slice(v, length), pairs)
}

//export simdop_unpack
func simdop_unpack(length int64, m, v *float32, pairs unsafe.Pointer) {
	unpack(unsafe.Slice(m, length), unsafe.Slice(v, length), pairs)
}

//export simdopMember
func simdopMember(handle uintptr) { sessionOf(handle).runMember() }

func sessionOf(handle uintptr) *session { return cgo.Handle(handle).Value().(*session) }
