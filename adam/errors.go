package adam

import (
	"errors"
	"fmt"
)

// The kinds of error, for [errors.Is]. A target that the CPU lacks gives
// [simd.ErrUnsupported].
var (
	// ErrConfig is a hyperparameter, option, scale or step count out of range.
	ErrConfig = errors.New("adam: invalid setting")
	// ErrLength is a slice or shape of the wrong size.
	ErrLength = errors.New("adam: wrong length")
	// ErrName is a parameter name that is taken or cannot be stored.
	ErrName = errors.New("adam: unusable name")
	// ErrOverlap is memory that is written, and is shared with another slice.
	ErrOverlap = errors.New("adam: slices overlap")
	// ErrCheckpoint is a file that is truncated, corrupt, or not of this model.
	ErrCheckpoint = errors.New("adam: unusable checkpoint")
)

// A kindError has its kind for errors.Is, but not in its message.
type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return "adam: " + e.message }
func (e *kindError) Unwrap() error { return e.kind }

func errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// about names the parameter that an error of errorf concerns.
func about(name string, err error) error {
	if e, ok := errors.AsType[*kindError](err); ok {
		return errorf(e.kind, "%q: %s", name, e.message)
	}
	return err
}
