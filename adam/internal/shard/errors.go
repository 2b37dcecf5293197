package shard

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/simd"
)

// sharedKinds are the errors that [errors.Is] finds on every rank, if it finds them
// on the rank that failed. A [syscall.Errno] travels too.
var sharedKinds = []error{
	fault.ErrConfig, fault.ErrLength, fault.ErrName, fault.ErrOverlap, fault.ErrCheckpoint, simd.ErrUnsupported,
	io.EOF, io.ErrUnexpectedEOF, io.ErrShortWrite, fs.ErrNotExist, fs.ErrPermission,
}

type sharedError struct {
	message string
	kinds   []error
}

func (e *sharedError) Error() string   { return e.message }
func (e *sharedError) Unwrap() []error { return e.kinds }

// shareError returns the root's err, with its rank in the message.
func (w *World) shareError(err error, root int) error {
	const anyError, firstKind = 1, 2
	var message string
	var bits int64
	if err != nil {
		message = err.Error()
		bits = anyError
	}
	for i, kind := range sharedKinds {
		if errors.Is(err, kind) {
			bits |= firstKind << i
		}
	}
	bits = w.shareInt(bits, root)
	if bits == 0 {
		return w.Err()
	}
	message = w.shareText(message, root)
	errno, _ := errors.AsType[syscall.Errno](err)
	errno = syscall.Errno(w.shareInt(int64(errno), root))
	if w.Err() != nil {
		return w.Err()
	}

	message, isOurs := strings.CutPrefix(message, fault.Prefix)
	shared := &sharedError{message: fmt.Sprintf("rank %d: %s", root, message)}
	if isOurs {
		shared.message = fault.Prefix + shared.message
	}
	for i, kind := range sharedKinds {
		if bits&(firstKind<<i) != 0 {
			shared.kinds = append(shared.kinds, kind)
		}
	}
	if errno != 0 {
		shared.kinds = append(shared.kinds, errno)
	}
	if w.rank == root {
		shared.kinds = append(shared.kinds, err)
	}
	return shared
}
