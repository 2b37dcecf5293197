//go:build cgo

package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/simdop/simdop/adam/internal/fault"
)

// An outcome tells Python how a call ended.
type outcome struct {
	status  int64
	message [1024]byte // ends in a zero byte
}

// The values of status.
const (
	succeeded = iota
	refused   // nothing has changed
	panicked
)

var errPanic = errors.New("the step failed part of the way through")

// of runs work, and notes its error.
func (o *outcome) of(work func() error) {
	err := recovering(work)
	switch {
	case err == nil:
		o.status = succeeded
		return
	case errors.Is(err, errPanic):
		o.status = panicked
	default:
		o.status = refused
	}
	clear(o.message[:])
	copy(o.message[:len(o.message)-1], strings.TrimPrefix(err.Error(), fault.Prefix))
}

// recovering turns a panic into an error. So it does a fault, as on a tensor that is mapped read-only.
func recovering(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%w: %v", errPanic, reason)
		}
	}()
	return work()
}
