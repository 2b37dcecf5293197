// Package brief formats error messages that stay short, however long the names,
// paths and shapes in them are.
package brief

import (
	"fmt"
	"io"
	"strings"
)

// How much of one argument is shown. A path and a cause, or two names and two
// shapes, stay under 1 KB together.
const (
	maxQuoted     = 160 // bytes of a string under %q, escapes included
	maxString     = 300
	maxError      = 640
	maxDimensions = 8
)

// Sprintf is [fmt.Sprintf], but shortens each long string, error and shape.
// It never formats the part that it leaves out.
func Sprintf(format string, args ...any) string {
	if false {
		_ = fmt.Sprintf(format, args...) // makes go vet check the callers' formats
	}
	short := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			short[i] = text(arg)
		case error:
			short[i] = withoutMiddle(arg.Error(), maxError)
		case []int:
			short[i] = shape(arg)
		case []int64:
			short[i] = shape(arg)
		default:
			short[i] = arg
		}
	}
	return fmt.Sprintf(format, short...)
}

type text string

func (t text) Format(f fmt.State, verb rune) {
	format := fmt.FormatString(f, verb)
	s := fmt.Sprintf(format, withoutMiddle(string(t), maxString))
	for keep := maxQuoted; verb == 'q' && len(s) > maxQuoted; keep = keep * 3 / 4 {
		s = fmt.Sprintf(format, withoutMiddle(string(t), keep))
	}
	_, _ = io.WriteString(f, s)
}

// withoutMiddle keeps both ends, since a path, a name and an error each end in what matters most.
func withoutMiddle(s string, keep int) string {
	if len(s) <= keep {
		return s
	}
	return strings.ToValidUTF8(s[:keep/2]+"..."+s[len(s)-keep/2:], "")
}

func shape[T int | int64](dims []T) string {
	if len(dims) <= maxDimensions {
		return fmt.Sprint(dims)
	}
	return fmt.Sprintf("%v and %d more dimensions", dims[:maxDimensions], len(dims)-maxDimensions)
}
