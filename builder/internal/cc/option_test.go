package cc

import (
	"fmt"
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

func TestOptionWithNoValueGoesAsAWhole(t *testing.T) {
	var got []string
	for _, o := range ParseOptions([]string{"-I", "", "-D", "-O2", " ", "-std=", "-include", "a b.h", "-Xlinker", "-s", "-lm", "-L"}) {
		got = append(got, fmt.Sprint(o, " ", o.Link))
	}
	if want := []string{"-O2 false", "-include a b.h false", "-Xlinker -s true", "-lm true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
