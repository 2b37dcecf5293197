//go:build mage

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/kballard/go-shellquote"
)

// run shows a command, and runs it with env added to the environment.
func run(ctx context.Context, env []string, args ...string) error {
	return runIn(ctx, ".", env, args...)
}

func runIn(ctx context.Context, dir string, env []string, args ...string) error {
	line := shellquote.Join(slices.Concat(env, args)...)
	if len(env) > 0 {
		line = "env " + line
	}
	if dir != "." {
		line = fmt.Sprintf("(cd %s && %s)", dir, line)
	}
	fmt.Fprintln(os.Stderr, "$", line)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Cancel = nil // Ctrl-C reaches the command too, and the trainer must have time to save
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", line, err)
	}
	return nil
}

// progress is a Builder's log without the commands, which an error shows anyway.
type progress struct{}

func (progress) Write(message []byte) (int, error) {
	if message[0] == '$' {
		return len(message), nil
	}
	return os.Stderr.Write(message)
}
