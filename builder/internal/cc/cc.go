// Package cc drives one C compiler: it finds it, asks what it supports, makes its
// flags for a language and a target, runs it, and reports its errors.
//
// A [Setup] gives a [Toolchain], and that runs in a [Workspace].
package cc

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"
)

// The kinds of error that package cc describes.
var (
	ErrNoCompiler = errors.New("no C compiler")
	ErrTarget     = errors.New("the compiler cannot build")
	ErrFlag       = errors.New("unusable flag")
)

// A Setup is what the user has chosen.
type Setup struct {
	CC []string // the compiler's command; empty means $CC, or else cc, gcc or clang
	Log
}

// A Log is where progress and warnings go, and where each command that is run goes. Either may be nil.
type Log struct{ Progress, Commands io.Writer }

// Logs may share a writer.
var logging sync.Mutex

// Logf writes a line of progress.
func (l Log) Logf(format string, args ...any) { logLine(l.Progress, fmt.Sprintf(format, args...)) }

func (l Log) logCommand(command []string) { logLine(l.Commands, "$ "+shellquote.Join(command...)) }

func logLine(w io.Writer, line string) {
	if w != nil {
		logging.Lock()
		defer logging.Unlock()
		fmt.Fprintln(w, line)
	}
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func withoutBlanks(list []string) []string { return slices.DeleteFunc(slices.Clone(list), isBlank) }
