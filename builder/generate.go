package builder

import (
	"context"

	"github.com/simdop/simdop/builder/internal/generate"
	"github.com/simdop/simdop/simd"
)

// Generate writes to dir a cgo package named pkg, with a length-checked function
// for each of op's that is marked SIMDOP_EXPORT. The package builds with plain
// go build, and picks the best of targets at run time. No targets means
// [simd.All], and [simd.Scalar] is always there.
//
// The output is the same on every run. Generate replaces only files that it has
// written, and writes nothing unless the variants compile. It logs those that it
// has no compiler to check.
func (b *Builder) Generate(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	return public(b.request(op, dir, pkg, targets).Cgo(ctx))
}

// GenerateAsm is [Builder.Generate] for programs without cgo. The package holds the
// compiled variants as Go assembly, for amd64 and arm64 on any operating system, and its
// users need no C compiler. Its twins run on other architectures, and under -tags purego.
//
// It has assembly for each architecture of one of targets, and for both if only
// [simd.Scalar] is given. Where CC does not compile for one, GenerateAsm takes
// $CC_FOR_linux_<GOARCH>, or else a cross gcc, or else clang.
//
// The op may be a whole library, with any standard header, globals, constructors, calls through
// pointers and recursion. What its exports reach must stand alone: with no heap, system call,
// thread-local data, alloca or exception, and no library but string.h and a few functions of math.h.
// What breaks that is refused by name, and nothing is written.
// The same op and compilers give the same files.
//
// A variant may hold instructions beyond its target's, and is then picked only on a CPU
// that has their extensions too. [simd.Scalar] may hold none.
func (b *Builder) GenerateAsm(ctx context.Context, op Op, dir, pkg string, targets []simd.Target) error {
	return public(b.request(op, dir, pkg, targets).Asm(ctx))
}

func (b *Builder) request(op Op, dir, pkg string, targets []simd.Target) generate.Request {
	return generate.Request{Setup: b.setup(), Inputs: op.inputs(), Dir: dir, Package: pkg, Targets: targets, SelfDispatch: op.SelfDispatch}
}
