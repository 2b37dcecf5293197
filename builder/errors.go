package builder

import (
	"errors"

	"github.com/simdop/simdop/builder/internal/cc"
)

// The kinds of error, for [errors.Is]. A compiler that fails gives a *[CompileError].
var (
	// ErrNoCompiler is a C compiler that cannot be found.
	ErrNoCompiler = errNoCompiler()
	// ErrTarget is a target that the compiler cannot build.
	ErrTarget = errTarget()
	// ErrFlag is a flag that contradicts the target, or cannot be passed on.
	ErrFlag = errFlag()
)

// These keep a package that no user can open out of the documentation.
func errNoCompiler() error { return cc.ErrNoCompiler }
func errTarget() error     { return cc.ErrTarget }
func errFlag() error       { return cc.ErrFlag }

// A CompileError is a run of the compiler that failed.
type CompileError struct {
	Command []string
	Output  string // the compiler's own words
	Err     error
}

func (e *CompileError) Error() string { return (*cc.Error)(e).Error() }

func (e *CompileError) Unwrap() error { return e.Err }

// public gives an error that leaves the package its name, and lets [errors.As] find a *CompileError in it.
func public(err error) error {
	if err == nil {
		return nil
	}
	return publicError{err}
}

type publicError struct{ cause error }

func (e publicError) Error() string { return "builder: " + e.cause.Error() }

func (e publicError) Unwrap() error { return e.cause }

func (e publicError) As(target any) bool {
	to, isWanted := target.(**CompileError)
	failure, isThere := errors.AsType[*cc.Error](e.cause)
	if isWanted && isThere {
		*to = (*CompileError)(failure)
	}
	return isWanted && isThere
}
