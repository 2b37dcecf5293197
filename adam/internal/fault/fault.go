// Package fault makes the optimizer's errors: short, and of a kind that [errors.Is] finds.
package fault

import (
	"errors"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
)

// The kinds, which package adam exports and describes.
var (
	ErrConfig     = errors.New("adam: invalid setting")
	ErrLength     = errors.New("adam: wrong length")
	ErrName       = errors.New("adam: unusable name")
	ErrOverlap    = errors.New("adam: slices overlap")
	ErrCheckpoint = errors.New("adam: unusable checkpoint")
)

// Prefix starts every message.
const Prefix = "adam: "

// A kindError has its kind for errors.Is, but not in its message.
type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return Prefix + e.message }
func (e *kindError) Unwrap() error { return e.kind }

// Errorf shortens long names and shapes, so that a message stays under 1 KB.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, brief.Sprintf(format, args...)}
}

// About names the parameter that an error of [Errorf] concerns.
func About(name string, err error) error {
	e, ok := errors.AsType[*kindError](err)
	if !ok {
		return err
	}
	return &kindError{e.kind, brief.Sprintf("%q: ", name) + e.message}
}

// InFile says what was being done to which file, if there is an error. The error keeps its kind.
func InFile(doing, path string, err error) error {
	if err == nil {
		return nil
	}
	cause := errors.New(strings.TrimPrefix(err.Error(), Prefix))
	return Errorf(err, "%s %s: %v", doing, path, cause)
}
