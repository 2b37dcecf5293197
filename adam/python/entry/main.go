//go:build cgo

// Command entry is the shared library that the Python package loads. Build it with -buildmode=c-shared.
// Each function takes a struct that simdop/_library.py mirrors, and reports an error in it.
package main

import "C"

import "unsafe"

func main() {}

//export simdop_step
func simdop_step(request unsafe.Pointer) {
	r := (*stepRequest)(request)
	r.outcome.of(r.step)
}

//export simdop_repack
func simdop_repack(request unsafe.Pointer) {
	r := (*repackRequest)(request)
	r.outcome.of(r.repack)
}

//export simdop_release
func simdop_release(handle uintptr) { release(handle) }

//export simdopMember
func simdopMember(handle uintptr) { sessionOf(handle).runMember() }
