package cc

import (
	"slices"
	"testing"
)

func TestSplitWords(t *testing.T) {
	for goos, want := range map[string][]string{
		"windows": {`-IC:\my dir\new`, `-DS="a\n"`, `-DT="b\t"`},
		"linux":   {`-IC:\my dir\new`, `-DS="an"`, `-DT="b\t"`},
	} {
		if got, err := splitWords(`"-IC:\my dir\new" -DS=\"a\n\" '-DT="b\t"'`, goos); err != nil || !slices.Equal(got, want) {
			t.Errorf("on %s: got %q, %v; want %q", goos, got, err, want)
		}
	}
}
