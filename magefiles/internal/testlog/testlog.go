// Package testlog sums up the output of go test -json.
package testlog

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Log is what one run of go test has reported.
type Log struct {
	Text            string   // each package's result, the output of what has failed, and the reasons for skips
	Failed          []string // each is a package and a test, or a package that has failed outside any test
	Passed, Skipped int
}

// An event is one line of the output; see go doc test2json.
type event struct {
	Action, Package, Test, Output string
}

type reader struct {
	Log
	text    strings.Builder
	running map[string][]string // the output so far of each test, by its package and name
	reasons map[string]int      // how many tests were skipped for each
}

// Read sums up output. A line that is not an event is kept as text.
func Read(output string) Log {
	r := reader{running: map[string][]string{}, reasons: map[string]int{}}
	for line := range strings.Lines(output) {
		var e event
		switch err := json.Unmarshal([]byte(line), &e); {
		case err != nil:
			r.text.WriteString(line)
		case e.Test != "":
			r.testEvent(e)
		default:
			r.packageEvent(e)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(r.reasons)) {
		fmt.Fprintf(&r.text, "skipped %3d: %s\n", r.reasons[reason], reason)
	}
	r.Text = r.text.String()
	return r.Log
}

func (r *reader) testEvent(e event) {
	name := e.Package + " " + e.Test
	switch e.Action {
	case "run":
		r.running[name] = nil
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") {
			r.running[name] = append(r.running[name], e.Output)
		}
	case "pass":
		r.Passed++
		delete(r.running, name)
	case "skip":
		r.Skipped++
		r.reasons[skipReason(r.running[name])]++
		delete(r.running, name)
	case "fail":
		r.fail(name)
	}
}

func (r *reader) packageEvent(e event) {
	if e.Output != "PASS\n" && !strings.HasPrefix(e.Output, "?") {
		r.text.WriteString(e.Output)
	}
	if e.Action != "fail" {
		return
	}
	isInPackage := func(name string) bool { return strings.HasPrefix(name, e.Package+" ") }
	if slices.ContainsFunc(r.Failed, isInPackage) {
		return
	}
	// A crash or a timeout leaves the tests that were running with no result.
	for _, name := range slices.Sorted(maps.Keys(r.running)) {
		if isInPackage(name) {
			r.fail(name)
		}
	}
	if !slices.ContainsFunc(r.Failed, isInPackage) {
		r.Failed = append(r.Failed, e.Package)
	}
}

func (r *reader) fail(name string) {
	r.text.WriteString(strings.Join(r.running[name], ""))
	r.Failed = append(r.Failed, name)
	delete(r.running, name)
}

// message matches the first line that a test logs, or the line of a script that skips it.
var message = regexp.MustCompile(`^\s+(?:\w+\.go:\d+:|> .*skip) (.+)`)

// skipReason returns the last message in a test's output.
func skipReason(output []string) string {
	for _, line := range slices.Backward(output) {
		if found := message.FindStringSubmatch(line); found != nil {
			return found[1]
		}
	}
	return "no reason is given"
}
