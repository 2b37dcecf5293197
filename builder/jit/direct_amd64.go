//go:build (linux || darwin) && !purego && !go1.28

package jit

import (
	"reflect"
	"runtime"
	"unsafe"

	"github.com/simdop/simdop/builder/internal/cdecl"
)

// A function that package reflect makes allocates in every call. This file makes one by
// hand, as a closure whose code is assembly. That takes the convention by which Go
// passes arguments, which is documented in cmd/compile/abi-internal.md and may change,
// so a Go release that it has not been tested with gets the reflective call.

const (
	goIntegers, goFloats = 9, 15 // registers for arguments
	cIntegers, cFloats   = 6, 8
	maxParams            = 24
)

// goArgs is the argument registers as enter has saved them, and then the result.
type goArgs struct {
	words  [goIntegers + goFloats]uint64
	result uint64
}

// cArgs is what callC passes: the registers, and then the stack.
type cArgs struct {
	function  uintptr
	words     [cIntegers + cFloats + maxParams]uint64
	rax, xmm0 uint64
}

// A closure is what a func value points to.
type closure struct {
	code     uintptr
	function uintptr
	cdecl.Func
	moves []move // for each parameter
}

// A move takes one parameter from Go's convention to C's.
type move struct {
	onStack bool
	offset  uintptr // in goArgs, or among the arguments on the stack
	size    int
	signed  bool
	to      int // in cArgs.words
}

// The assembly sets these to the addresses of its two functions.
var enterAddress, callCAddress uintptr

func enter()
func callC()

//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(function uintptr, args unsafe.Pointer) int32

// bindDirectly makes to a function that calls address, if it can.
func bindDirectly(to reflect.Value, f cdecl.Func, address uintptr) bool {
	c := &closure{code: enterAddress, function: address, Func: f, moves: make([]move, len(f.Params))}
	var goUsed, cUsed [2]int // integer and float registers
	goStack, cStack := 0, cIntegers+cFloats
	for i, p := range f.Params {
		m, class, words := move{size: p.Type.Size, signed: p.Type.IsSigned()}, 0, 1
		switch {
		case p.IsString:
			m.size, words = 8, 2
		case p.Bound != nil:
			m.size, words = 8, 3
		case p.Type.IsFloat():
			class = 1
		}
		m.to = class*cIntegers + cUsed[class]
		if cUsed[class] >= [...]int{cIntegers, cFloats}[class] {
			m.to, cStack = cStack, cStack+1
		}
		cUsed[class]++
		switch {
		case p.LengthOf > 0:
		case goUsed[class]+words <= [...]int{goIntegers, goFloats}[class]:
			m.offset, goUsed[class] = uintptr(8*(class*goIntegers+goUsed[class])), goUsed[class]+words
		default:
			goStack = (goStack + m.size - 1) &^ (m.size - 1)
			m.onStack, m.offset, goStack = true, uintptr(goStack), goStack+words*m.size
		}
		c.moves[i] = m
	}
	if len(f.Params) > maxParams {
		return false
	}
	*(**closure)(to.Addr().UnsafePointer()) = c
	return true
}

// hold is the first Go code of a call. The collector cannot see the slices where enter has
// left them, so it copies their pointers before anything can stop this goroutine.
//
//go:nosplit
//go:norace
//go:nocheckptr
func hold(c *closure, registers *goArgs, stack unsafe.Pointer) {
	var slices [maxParams]unsafe.Pointer
	for i := range c.moves {
		if m := &c.moves[i]; c.Params[i].Bound == nil {
			continue
		} else if m.onStack {
			slices[i] = *(*unsafe.Pointer)(unsafe.Add(stack, m.offset))
		} else {
			slices[i] = *(*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(registers), m.offset))
		}
	}
	c.call(registers, stack)
	runtime.KeepAlive(&slices)
}

//go:noinline
//go:nocheckptr
func (c *closure) call(registers *goArgs, stack unsafe.Pointer) {
	args := cArgs{function: c.function}
	var sizes [maxParams]int
	for i := len(c.moves) - 1; i >= 0; i-- { // a slice comes after the size that it gives
		m, p, at := &c.moves[i], &c.Params[i], unsafe.Pointer(registers)
		if p.LengthOf > 0 {
			sizes[i], args.words[m.to] = sizes[p.LengthOf], uint64(sizes[p.LengthOf])
			continue
		}
		if m.onStack {
			at = stack
		}
		// Go leaves the bits above a small value undefined, and C does not.
		word, unused := (*[2]uint64)(unsafe.Add(at, m.offset)), 64-8*m.size
		args.words[m.to] = word[0] << unused >> unused
		if m.signed {
			args.words[m.to] = uint64(int64(word[0]<<unused) >> unused)
		}
		sizes[i] = int(args.words[m.to])
		if p.Bound != nil {
			sizes[i] = int(word[1])
		}
	}
	c.Check(sizes[:])
	cgocall(callCAddress, unsafe.Pointer(&args))
	registers.result = args.rax
	if c.Result.IsFloat() {
		registers.result = args.xmm0
	}
}
