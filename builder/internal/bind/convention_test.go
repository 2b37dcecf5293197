package bind

import (
	"strings"
	"testing"
)

func preprocessed(source string) Unit { return ScanPreprocessed("# 1 \"op.c\"\n" + source + "\n") }

func TestOptionsThatChangeACallAreRefused(t *testing.T) {
	const floats, integers = "SIMDOP_EXPORT int f(float x) {}", "SIMDOP_EXPORT int f(int x, float y[1]) {}"
	const noSSE = `__attribute__((target("avx,no-sse"))) `
	for _, c := range []struct{ source, flag, want string }{
		{noSSE + floats, "", "op.c:1: f: no-sse takes away"},
		{noSSE + integers, "", ""},
		{noSSE + "int f(float);\n" + floats, "", "op.c:2: f: no-sse"},
		{noSSE + "int g(float);\n" + floats, "", ""},
		{`[[gnu::target("+nofp")]] ` + floats, "", "+nofp"},
		{`__attribute__((target("no-sse4.2"))) ` + floats, "", ""},
		{"#pragma GCC target(\"general-regs-only\")\n" + floats, "", "general-regs-only"},
		{"#pragma GCC push_options\n#pragma GCC target(\"general-regs-only\")\n#pragma GCC pop_options\n" + floats, "", ""},
		{"#pragma clang attribute push(" + noSSE + ", apply_to = function)\n" + floats, "", "no-sse"},
		{"#pragma GCC optimize(\"no-reg-struct-return\")\nSIMDOP_EXPORT pair f(void) {}", "", "returns a struct in memory"},
		{floats, "-fpcc-struct-return", ""},
		{floats, "-march=armv8-a+nofp", "takes away"},
		{floats, "-march=armv8.2-a+nofp16", ""},
		{floats, "-Ino-sse", ""},
		{integers, "-fcall-used-rbx", "which registers a call preserves"},
	} {
		err := preprocessed(c.source).CheckOptions([]string{c.flag})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %q gives the error %v, want %q", c.source, c.flag, err, c.want)
		}
	}
}

func TestOnlyAPlainPrototypeIsSparedTheTypeCheck(t *testing.T) {
	const f = "SIMDOP_EXPORT SIMDOP_STACK(8) void f(size_t n, float x[SIMDOP_LEN(n)]) {}"
	for source, want := range map[string]int{
		f:                                   0,
		"#pragma GCC target(\"avx\")\n" + f: 0,
		"__attribute__((a)) " + f:           1,
		"[[gnu::a]] " + f:                   1,
		"__vectorcall " + f:                 1,
		"function_type f;\n" + f:            1,
		"#pragma clang attribute push(__attribute__((a)), apply_to = function)\n" + f: 1,
		"SIMDOP_EXPORT void f(int x __attribute__((a))) {}":                           1,
	} {
		if got := preprocessed(source).TypeCheck(); len(got) != want {
			t.Errorf("%q has the checks %v, want %d", source, got, want)
		}
	}
}

func TestConventionIn(t *testing.T) {
	for source, want := range map[string]string{
		"#define API __attribute__((__ms_abi__))": "ms_abi",
		"// no ms_abi\nint x;":                    "",
	} {
		if got := ConventionIn(source); got != want {
			t.Errorf("%q has %q, want %q", source, got, want)
		}
	}
}
