//go:build mage

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/magefile/mage/sh"
	"golang.org/x/sync/semaphore"

	"github.com/simdop/simdop/magefiles/internal/testlog"
)

// Vetting is left to Lint and Cross. A slow or busy machine needs more than go test's ten minutes.
var testFlags = []string{"-count=1", "-vet=off", "-timeout=2h"}

// requireTools makes a missing tool a failure, and not a skip.
var requireTools = os.Getenv("SIMDOP_REQUIRE_TOOLS") == "1"

// A suite is one run of go test.
type suite struct {
	name     string
	dir      string
	env      variables
	args     []string
	programs []string // that it needs
	cgo      bool     // it needs cgo
	missing  error    // what else it needs and lacks
	alone    bool     // it needs every core
	skip     string   // why it cannot run here
}

// runSuites prints each suite's output and then a line for each. Its error names the tests that have failed.
func runSuites(ctx context.Context, suites ...suite) error {
	cgo, err := cgoVariables()
	if err != nil {
		return err
	}
	summary := make([]string, len(suites))
	failures := make([]error, len(suites))
	// Most suites wait for one package that uses one core, so several run at once.
	cores := int64(runtime.GOMAXPROCS(0))
	free := semaphore.NewWeighted(cores)
	for i, s := range suites {
		need := int64(1)
		if s.alone {
			need = cores
		}
		if err := free.Acquire(ctx, need); err != nil {
			break
		}
		go func() {
			defer free.Release(need)
			start := time.Now()
			outcome, err := s.run(cgo)
			summary[i] = fmt.Sprintf("%-20s %4.0fs  %s\n", s.name, time.Since(start).Seconds(), outcome)
			failures[i] = err
		}()
	}
	_ = free.Acquire(context.WithoutCancel(ctx), cores) // waits for them all, and cannot fail
	fmt.Print("\n", strings.Join(summary, ""))
	if err := errors.Join(append(failures, ctx.Err())...); err != nil {
		return fmt.Errorf("these have failed:\n%w", err)
	}
	return nil
}

// cgoVariables give the go command a C compiler that exists, or else turn cgo off.
func cgoVariables() (variables, error) {
	if os.Getenv("CGO_ENABLED") == "0" {
		return variables{"CGO_ENABLED": "0"}, nil
	}
	compiler, err := sh.Output("go", "env", "CC")
	if err != nil {
		return nil, err
	}
	for _, command := range []string{compiler, "clang"} {
		program, _, _ := strings.Cut(command, " ")
		if _, err := exec.LookPath(program); err == nil {
			return variables{"CGO_ENABLED": "1", "CC": command}, nil
		}
	}
	return variables{"CGO_ENABLED": "0"}, nil
}

// lacks returns what s needs and this machine does not have.
func (s suite) lacks(cgo variables) error {
	if s.cgo && cgo["CGO_ENABLED"] == "0" {
		return errors.New("needs cgo and a C compiler")
	}
	for _, program := range s.programs {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	return s.missing
}

func (s suite) run(cgo variables) (outcome string, err error) {
	if s.skip != "" {
		return "SKIPPED: " + s.skip, nil
	}
	if missing := s.lacks(cgo); missing != nil {
		if requireTools {
			return "FAILED", fmt.Errorf("%s: %w", s.name, missing)
		}
		return "SKIPPED: " + missing.Error(), nil
	}
	env := variables{"GOGC": cmp.Or(os.Getenv("GOGC"), "400")} // much of the compiler's time goes to collecting
	maps.Copy(env, cgo)
	maps.Copy(env, s.env)
	args := slices.Concat([]string{"go", "test", "-C", cmp.Or(s.dir, "."), "-json"}, testFlags, s.args)

	fmt.Printf("== %s has started\n", s.name)
	var events strings.Builder
	_, err = sh.Exec(env, &events, &events, args[0], args[1:]...)
	log := testlog.Read(events.String())
	fmt.Printf("\n== %s\n$ %s\n%s\n", s.name, commandLine(env, args), log.Text)

	counts := fmt.Sprintf("%d passed, %d failed, %d skipped", log.Passed, len(log.Failed), log.Skipped)
	if err == nil {
		return "ok      " + counts, nil
	}
	if len(log.Failed) == 0 {
		return "FAILED", fmt.Errorf("%s: %w", s.name, err)
	}
	return "FAILED  " + counts, errors.New(s.name + ": " + strings.Join(log.Failed, "\n"+s.name+": "))
}
