// Package builder compiles C and C++ kernels, called ops, for each SIMD target.
//
// [Builder.GenerateAsm] turns an op into a Go package that picks its variant at run
// time and needs no cgo, and [Builder.Generate] into one that uses cgo.
// [Builder.Build] makes a cached shared library, which package jit can
// load. [Flags] and [CgoFlags] give the compile flags alone.
//
// CC, CFLAGS and LDFLAGS are honoured, and split as a shell would split them.
// SIMDOP_CACHE moves the cache from the user's cache directory.
package builder

import (
	"io"

	"github.com/simdop/simdop/builder/internal/cc"
	"github.com/simdop/simdop/simd"
)

// An Op is source code, and what compiling it takes. A source that ends in .c is C,
// and one that ends in .cc, .cpp or .cxx is C++17.
type Op struct {
	Name                 string // empty means the first source's base name
	Sources, IncludeDirs []string
	CFlags, LDFlags      []string

	// SelfDispatch is for [Builder.GenerateAsm], and a library that asks the CPU for itself. There is then one
	// variant for each architecture, with the flags of [simd.Scalar], and its instructions are taken on trust.
	SelfDispatch bool
}

// A Library is an op compiled for one target.
type Library struct {
	Path   string
	Target simd.Target
}

// A Builder compiles ops. The zero Builder works, from the environment. It is
// safe for concurrent use, also with other processes on the same cache.
type Builder struct {
	CC       []string // the compiler's command; empty means $CC, or else cc, gcc or clang
	CacheDir string   // empty means $SIMDOP_CACHE, or else simdop in the user's cache directory

	// Log gets progress, warnings and each command that is run. If it has a method
	// Commands() io.Writer, the commands go to that writer instead.
	Log io.Writer
}

func (b *Builder) setup() cc.Setup {
	log := cc.Log{Progress: b.Log, Commands: b.Log}
	if two, ok := b.Log.(interface{ Commands() io.Writer }); ok {
		log.Commands = two.Commands()
	}
	return cc.Setup{CC: b.CC, Log: log}
}

func (op Op) inputs() cc.Inputs {
	return cc.Inputs{Name: op.Name, Sources: op.Sources, IncludeDirs: op.IncludeDirs, CFlags: op.CFlags, LDFlags: op.LDFlags}
}
