//go:build mage

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/kballard/go-shellquote"
	"github.com/magefile/mage/sh"
)

// variables are added to a command's environment.
type variables = map[string]string

// run shows a command and runs it. Ctrl-C keeps the next command from starting,
// and leaves this one to end by itself, so that the trainer has time to save.
//
// sh expands $NAME in args, once. Pass a user's text in env, and name it in args.
func run(ctx context.Context, env variables, args ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "$", commandLine(env, args))
	return sh.RunWithV(env, args[0], args[1:]...)
}

// commandLine returns what a shell would need to do the same.
func commandLine(env variables, args []string) string {
	var words []string
	if len(env) > 0 {
		words = []string{"env"}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"="+env[name])
	}
	return shellquote.Join(append(words, args...)...)
}

// runIn runs a command in dir. It changes the whole process's directory, so targets
// that use it must not run in parallel.
func runIn(ctx context.Context, dir string, env variables, args ...string) (err error) {
	if dir == "." {
		return run(ctx, env, args...)
	}
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "$ cd", dir)
	if err := os.Chdir(dir); err != nil {
		return err
	}
	defer func() {
		fmt.Fprintln(os.Stderr, "$ cd -")
		err = errors.Join(err, os.Chdir(root))
	}()
	if err := run(ctx, env, args...); err != nil {
		return fmt.Errorf("in %s: %w", dir, err)
	}
	return nil
}
