package testlog

import (
	"slices"
	"strings"
	"testing"
)

const output = `go: downloading a module
{"Action":"run","Package":"a","Test":"TestPasses"}
{"Action":"output","Package":"a","Test":"TestPasses","Output":"    a_test.go:1: chatter\n"}
{"Action":"pass","Package":"a","Test":"TestPasses"}
{"Action":"run","Package":"a","Test":"TestSkips"}
{"Action":"output","Package":"a","Test":"TestSkips","Output":"    a_test.go:2: needs clang\n"}
{"Action":"output","Package":"a","Test":"TestSkips","Output":"--- SKIP: TestSkips (0.00s)\n"}
{"Action":"skip","Package":"a","Test":"TestSkips"}
{"Action":"run","Package":"a","Test":"TestFails"}
{"Action":"output","Package":"a","Test":"TestFails","Output":"    a_test.go:3: got 1, want 2\n"}
{"Action":"fail","Package":"a","Test":"TestFails"}
{"Action":"fail","Package":"a"}
{"Action":"run","Package":"b","Test":"TestCrashes"}
{"Action":"output","Package":"b","Test":"TestCrashes","Output":"SIGILL: illegal instruction\n"}
{"Action":"fail","Package":"b"}
{"ImportPath":"c","Action":"build-output","Output":"c.go:4: undefined: x\n"}
{"Action":"fail","Package":"c"}
`

func TestRead(t *testing.T) {
	log := Read(output)
	if want := []string{"a TestFails", "b TestCrashes", "c"}; !slices.Equal(log.Failed, want) {
		t.Errorf("the failures are %q, want %q", log.Failed, want)
	}
	if log.Passed != 1 || log.Skipped != 1 {
		t.Errorf("%d passed and %d were skipped, want 1 of each", log.Passed, log.Skipped)
	}
	for _, want := range []string{"downloading", "got 1, want 2", "SIGILL", "undefined: x", "1: needs clang"} {
		if !strings.Contains(log.Text, want) {
			t.Errorf("the text lacks %q:\n%s", want, log.Text)
		}
	}
	if strings.Contains(log.Text, "chatter") {
		t.Errorf("the text has the output of a test that passed:\n%s", log.Text)
	}
}
