package builder

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// A CompileError is a run of the compiler that failed.
type CompileError struct {
	Command []string
	Output  string // the compiler's own words
	Err     error
}

func (e *CompileError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%v\n$ %s\n%s", e.Err, shellquote.Join(e.Command...), e.Output))
}

func (e *CompileError) Unwrap() error { return e.Err }

// run runs a compiler. When that exits 0, accept judges what it has made.
// Its warnings go to the log.
func (b *Builder) run(ctx context.Context, command []string, accept func(stdout []byte) error) error {
	b.logf("$ %s", shellquote.Join(command...))
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	cancelChildrenToo(cmd)
	err := cmd.Run()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		err = accept(stdout.Bytes())
	}
	if err != nil {
		const plenty = 2000 // of standard output, which is a failure's explanation only if it is short
		if stdout.Len() < plenty {
			stderr.Write(stdout.Bytes())
		}
		return &CompileError{command, stderr.String(), fmt.Errorf("the compiler failed: %w", err)}
	}
	if stderr.Len() > 0 {
		b.logf("%s", bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}
