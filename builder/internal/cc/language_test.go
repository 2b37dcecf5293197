package cc

import (
	"errors"
	"strings"
	"testing"
)

func TestEachLanguageGetsItsOwnFlags(t *testing.T) {
	clang := &Toolchain{macros: macros{"__clang__": "1"}}
	flags := strings.Fields("-O2 -std=c11 -std=c++20 -fno-rtti -Wstrict-prototypes")
	for source, want := range map[string]string{"a.c": "-O2 -std=c11 -Wstrict-prototypes", "a.cpp": "-std=gnu++17 -O2 -std=c++20 -fno-rtti"} {
		if got := strings.Join(clang.flagsFor(source, flags), " "); got != want {
			t.Errorf("%s gets %s, want %s", source, got, want)
		}
	}
}

func TestFeatureThatASourceNeedsIsGivenBackOnce(t *testing.T) {
	const ours = "-fexceptions -fno-exceptions -fno-rtti"
	for _, c := range []struct{ flags, output, want string }{
		{ours, "error: exception handling disabled, use '-fexceptions' to enable", "-fexceptions"},
		{ours, "error: cannot use 'try' with exceptions disabled", "-fexceptions"},
		{ours + " -fexceptions", "error: cannot use 'try' with exceptions disabled", ""},
		{ours, "error: cannot use ‘typeid’ with ‘-fno-rtti’", "-frtti"},
		{ours, "error: use of dynamic_cast requires -frtti", "-frtti"},
		{ours, "error: expected ';'", ""},
	} {
		if got := FlagToAdd(strings.Fields(c.flags), &Error{Output: c.output, Err: errors.New("failed")}); got != c.want {
			t.Errorf("%q gets %q, want %q", c.output, got, c.want)
		}
	}
}
