package builder_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
	"pgregory.net/rapid"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

var allTargets = simd.All()

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still choose another
	_ = flag.Set("rapid.checks", "1000")
	for _, name := range []string{"CC", "CFLAGS", "LDFLAGS"} {
		os.Unsetenv(name)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %v", err, kind)
	}
	for _, w := range words {
		if !strings.Contains(err.Error(), w) {
			t.Errorf("the error lacks %q: %v", w, err)
		}
	}
}

func TestFlagsOfEachTarget(t *testing.T) {
	const base, avx2 = "-O3 -ffp-contract=off -fno-math-errno ", "-mavx -mavx2 -mfma -mf16c "
	for target, want := range map[simd.Target]string{
		simd.Scalar:  base + "-D__SCALAR__",
		simd.NEON:    base + "-D__NEON__",
		simd.NEONDot: base + "-march=armv8.2-a+dotprod -D__NEON__ -DSIMDOP_NEONDOT",
		simd.AVX512ICL: base + avx2 + "-mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl " +
			"-mavx512vnni -mavx512vbmi -mavx512vbmi2 -mavx512vpopcntdq -mavx512bitalg -mbmi -mbmi2 " +
			"-mavx512ifma -maes -mpclmul -mvaes -mvpclmulqdq -mgfni -D__AVX512__ -DSIMDOP_AVX512ICL",
		simd.AVX2:   base + avx2 + "-D__AVX256__",
		simd.AVX512: base + avx2 + "-mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl -D__AVX512__",
	} {
		if got := must(builder.CgoFlags(target)); got != want {
			t.Errorf("%v: got %s, want %s", target, got, want)
		}
	}
	_, err := builder.Flags(99)
	wantError(t, err, simd.ErrUnknownTarget)
}

func TestExtraFlags(t *testing.T) {
	for _, c := range []struct{ extra, want []string }{
		{[]string{"", " ", "-I", "", "-O2"}, []string{"-O2"}},
		{[]string{"-I", "-DX=", "-isystem", "\t", "--sysroot=", "-Wl,", "-include"}, []string{"-DX="}},
		{[]string{"-I", "a b", "-Xlinker", "-s"}, []string{"-I", "a b", "-Xlinker", "-s"}},
		{[]string{"-D__AVX512__", "-D", "__AVX512__=1", "-D__AVX512__X"}, []string{"-D__AVX512__X"}},
		{[]string{"-march=x86-64-v3", "-mtune=native", "-msse4.2"}, []string{"-mtune=native", "-msse4.2"}},
		{[]string{"-march=x86-64", "-msse4"}, []string{"-march=x86-64", "-msse4"}},
	} {
		got := must(builder.Flags(simd.AVX512, c.extra...))
		if want := append(must(builder.Flags(simd.AVX512)), c.want...); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", c.extra, got, want)
		}
	}
}

func TestConflictingFlagsAreNamed(t *testing.T) {
	for target, flags := range map[simd.Target][]string{
		simd.Scalar: {"-march=native", "-march=x86-64-v2", "-D__AVX512__", "-D __AVX256__=1", "-Wp,-D__NEON__", "-U__SCALAR__", "-mavx2", "-msse4.1"},
		simd.AVX2:   {"-march=x86-64-v4", "-mavx512f", "-mno-fma", "-mno-sse4.2", "-D__SCALAR__"},
		simd.AVX512: {"-march=native", "-mno-avx", "-mavx512vnni", "-DSIMDOP_AVX512ICL"},
		simd.NEON:   {"-mcpu=native", "-march=armv9-a", "-mavx"},
	} {
		for _, f := range flags {
			_, err := builder.Flags(target, strings.Fields(f)...)
			wantError(t, err, builder.ErrFlag, f, target.String())
		}
	}
	t.Setenv("CFLAGS", "-march=native")
	_, err := builder.Flags(simd.Scalar)
	wantError(t, err, builder.ErrFlag, "environment")
}

func TestFlagsHoldOneDefineAndNothingBlank(t *testing.T) {
	t.Setenv("CFLAGS", "")
	needValue := []string{"-I", "-D", "-U", "-include", "-isystem"}
	likely := slices.Concat(needValue, []string{"", " ", "\t\n", " -I ", "-O2", "-g", "dir", "a b", "-DX=1", "-std=", "-march=x86-64", "__SCALAR__"})
	for _, target := range allTargets {
		likely = append(likely, target.Define())
	}
	arguments := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(likely), rapid.SampledFrom(likely), rapid.StringMatching(`[- a-zDI='"\\]{0,5}`)), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		target := rapid.SampledFrom(append(allTargets, simd.Auto)).Draw(t, "target")
		os.Setenv("CFLAGS", shellquote.Join(arguments.Draw(t, "CFLAGS")...))
		flags, err := builder.Flags(target, arguments.Draw(t, "extra")...)
		if errors.Is(err, builder.ErrFlag) {
			return
		}
		var defines []string
		for i, f := range flags {
			if f == "-D" && i+1 < len(flags) {
				f += flags[i+1]
			} else if slices.Contains(needValue, f) && (i+1 == len(flags) || flags[i+1][0] == '-') || strings.TrimSpace(f) == "" {
				t.Fatalf("argument %d of %q is blank, or lacks its value", i, flags)
			}
			if slices.ContainsFunc(allTargets, func(other simd.Target) bool { return other.Define() == f }) {
				defines = append(defines, f)
			}
		}
		if err != nil || !slices.Equal(defines, []string{target.Define()}) {
			t.Fatalf("%q has the defines %q; %v", flags, defines, err)
		}
	})
}

func TestCgoFlagsRefusesWhatItCannotQuote(t *testing.T) {
	_, err := builder.CgoFlags(simd.Scalar, `-DX="it's so"`)
	wantError(t, err, builder.ErrFlag, "both kinds of quote")
}

const cgoProgram = `package main

/*
#include "word.h"
static const char *seen(void) {
	return WORD QUOTED
#if defined(__AVX512__) && defined(__AVX512VL__)
	" avx512"
#endif
#if defined(__AVX256__) && defined(__AVX2__) && !defined(__AVX512F__)
	" avx2"
#endif
#if defined(__NEON__) && defined(__ARM_NEON)
	" neon"
#endif
#if defined(__SCALAR__) && !defined(__AVX__)
	" scalar"
#endif
	;
}
*/
import "C"

func main() { print(C.GoString(C.seen())) }
`

func TestGoBuildSeesTheFlags(t *testing.T) {
	testtool.Need(t, "go", testtool.CC)
	dir := t.TempDir()
	header := testtool.Write(t, filepath.Join(dir, "it's here", "word.h"), `#define WORD "found"`)
	program := testtool.Write(t, filepath.Join(dir, "main.go"), cgoProgram)
	for _, target := range allTargets {
		t.Run(target.String(), func(t *testing.T) {
			if err := target.Check(); err != nil {
				t.Skip(err)
			}
			t.Parallel()
			cmd := exec.Command("go", "run", program)
			flags := must(builder.CgoFlags(target, "", "-I"+filepath.Dir(header), `-DQUOTED=" it"`))
			cmd.Env = append(os.Environ(), "CC="+testtool.CC, "CGO_ENABLED=1", "CGO_CFLAGS="+flags)
			if got, want := testtool.Run(t, cmd), fmt.Sprint("found it ", target); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
