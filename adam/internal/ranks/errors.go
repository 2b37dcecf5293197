package ranks

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
)

// Kinds lists the errors that [errors.Is] finds on every rank, if it does on the one that
// failed. So it does the system's. Package adam adds its own.
var Kinds = []error{io.EOF, io.ErrUnexpectedEOF, io.ErrShortWrite, fs.ErrNotExist, fs.ErrPermission}

type sharedError struct {
	message string
	kinds   []error
}

func (e *sharedError) Error() string   { return e.message }
func (e *sharedError) Unwrap() []error { return e.kinds }

// ShareError returns the root's err, with its rank in the message.
func (g *Group) ShareError(err error, root int) error {
	var message string
	var kinds int64 // a bit that says there is an error, and one for each kind
	errno, _ := errors.AsType[syscall.Errno](err)
	if err != nil {
		message, kinds = err.Error(), 1
	}
	for i, kind := range Kinds {
		if errors.Is(err, kind) {
			kinds |= 2 << i
		}
	}
	if kinds = g.ShareInt(kinds, root); kinds == 0 {
		return g.Err()
	}
	message, ours := strings.CutPrefix(g.ShareText(message, root), "adam: ")
	shared := &sharedError{message: fmt.Sprintf("rank %d: %s", root, message)}
	if ours {
		shared.message = "adam: " + shared.message
	}
	if errno = syscall.Errno(g.ShareInt(int64(errno), root)); errno != 0 {
		shared.kinds = append(shared.kinds, errno)
	}
	for i, kind := range Kinds {
		if kinds&(2<<i) != 0 {
			shared.kinds = append(shared.kinds, kind)
		}
	}
	if g.Rank == root {
		shared.kinds = append(shared.kinds, err)
	}
	return cmp.Or[error](g.Err(), shared)
}
