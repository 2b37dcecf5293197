package cc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// An Error is a run of the compiler that failed.
type Error struct {
	Command []string
	Output  string // the compiler's own words
	Err     error
}

func (e *Error) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%v\n$ %s\n%s", e.Err, shellquote.Join(e.Command...), e.Output))
}

func (e *Error) Unwrap() error { return e.Err }

// IsCompileError reports whether err is or wraps an [Error].
func IsCompileError(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// run runs a compiler on stdin, and returns the file at path that it has made.
// Its warnings go to the log.
func (l Log) run(ctx context.Context, command []string, stdin []byte, path string) (made []byte, err error) {
	command = append(command, "-o", path)
	l.logCommand(command)
	var words bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = bytes.NewReader(stdin)
	cmd.Stdout, cmd.Stderr = &words, &words
	cmd.WaitDelay = time.Second
	cancelChildrenToo(cmd)
	_ = os.Remove(path) // what an earlier run left there must not pass for this one's
	err = cmd.Run()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	made, _ = os.ReadFile(path)
	if err == nil && len(made) == 0 {
		err = errors.New("it exited 0, and wrote no output as gcc and clang do")
	}
	if err != nil {
		return nil, &Error{command, words.String(), fmt.Errorf("the compiler failed: %w", err)}
	}
	if words.Len() > 0 {
		l.Logf("%s", bytes.TrimSpace(words.Bytes()))
	}
	return made, nil
}
