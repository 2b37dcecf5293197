package adam

import (
	"errors"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
	"github.com/simdop/simdop/adam/internal/checkpoint"
)

// The kinds of error, for [errors.Is]. A target that the CPU lacks gives
// [simd.ErrUnsupported].
var (
	// ErrConfig is a hyperparameter, option, scale or step count out of range.
	ErrConfig = errors.New("adam: invalid setting")
	// ErrLength is a slice or shape of the wrong size, or a row outside its table.
	ErrLength = errors.New("adam: wrong length")
	// ErrName is a parameter name that is taken or cannot be stored, or a parameter that was not added.
	ErrName = errors.New("adam: unusable name")
	// ErrOverlap is memory that is written, and is shared with another slice.
	ErrOverlap = errors.New("adam: slices overlap")
	// ErrCheckpoint is a file that is truncated, corrupt or not of this model, or
	// that would pass a limit of the format.
	ErrCheckpoint = errors.New("adam: unusable checkpoint")
)

// A kindError has its kind for errors.Is, but not in its message.
type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return "adam: " + e.message }
func (e *kindError) Unwrap() error { return e.kind }

// errorf shortens long names and shapes, so that a message stays under 1 KB.
func errorf(kind error, format string, args ...any) error {
	return &kindError{kind, brief.Sprintf(format, args...)}
}

// about names the parameter that an error of errorf concerns.
func about(name string, err error) error {
	if e, ok := errors.AsType[*kindError](err); ok {
		return &kindError{e.kind, brief.Sprintf("%q: ", name) + e.message}
	}
	return err
}

// fileError says what was being done to which file, if there is an error. A fault in
// the content is of the kind ErrCheckpoint, and the system's errors keep their own kinds.
func fileError(doing, path string, err error) error {
	if err == nil {
		return nil
	}
	kind := err
	if _, ok := errors.AsType[checkpoint.FormatError](err); ok {
		kind = ErrCheckpoint
	}
	return errorf(kind, "%s %s: %v", doing, path, errors.New(strings.TrimPrefix(err.Error(), "adam: ")))
}
