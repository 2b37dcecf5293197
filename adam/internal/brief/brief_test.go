package brief

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestShortArgumentsAreWhole(t *testing.T) {
	got := Sprintf("%q %s %v %v %v %03d", "a\n", "b", errors.New("c"), []int{1, 2}, []int64{}, 7)
	if want := `"a\n" b c [1 2] [] 007`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLongArgumentsKeepBothEnds(t *testing.T) {
	for _, filler := range []string{"x", "\x00", "é", "\U000e0001"} {
		long := "start" + strings.Repeat(filler, 10_000) + "end"
		for got, limit := range map[string]int{
			Sprintf("%q", long): 160, Sprintf("%s", long): 303, Sprintf("%v", errors.New(long)): 643,
		} {
			if len(got) > limit || !utf8.ValidString(got) || !strings.Contains(got, "start") || !strings.Contains(got, "end") {
				t.Errorf("got %d bytes, want at most %d: %.700s", len(got), limit, got)
			}
		}
	}
	const want = "[0 0 0 0 0 0 0 0] and 92 more dimensions"
	if got := Sprintf("%v%v", make([]int, 100), make([]int64, 100)); got != want+want {
		t.Errorf("got %s", got)
	}
}
