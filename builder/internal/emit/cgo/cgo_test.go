package cgo

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/bind"
	"github.com/simdop/simdop/builder/internal/emit"
	"github.com/simdop/simdop/simd"
)

func opOf(source string) *Op {
	return &Op{
		Spec:    emit.Spec{Name: "op", Targets: []simd.Target{simd.AVX2, simd.Scalar}},
		Sources: []string{"My_linux.c"},
		Files:   []*File{{File: bind.Scan("My_linux.c", []byte(source)), Path: "My_linux.c", Origin: "c/My_linux.c"}},
	}
}

func TestEachTargetGetsItsOwnCopy(t *testing.T) {
	p, err := opOf("int helper(void) { return 1; }\nSIMDOP_EXPORT SIMDOP_LONG_FROM(N) int f(void) { return helper(); }").BindAsWritten()
	if err != nil {
		t.Fatal(err)
	}
	files, err := p.TrialFiles()
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"simdop-my-linux-c-avx2.c", "simdop-my-linux-c-scalar.c", "simdop-my-linux-c.h", DispatchFile}
	if got := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) || !slices.Equal(p.Renamed, []string{"f", "helper"}) {
		t.Errorf("the files are %v, and %v are renamed", got, p.Renamed)
	}
	if text := string(files[want[0]]); !strings.Contains(text, "avx,avx2,fma,f16c") {
		t.Errorf("avx2's file turns nothing on:\n%s", text)
	}
}

func TestWhatTakesACompilerToBind(t *testing.T) {
	for _, source := range []string{
		"#define float double\nSIMDOP_EXPORT void f(float x) {}",
		"#define API __attribute__((ms_abi))\nSIMDOP_EXPORT void f(float x) {}",
		"SIMDOP_EXPORT void f(real x) {}",
	} {
		if _, err := opOf(source).BindAsWritten(); err == nil || !strings.Contains(err.Error(), "takes a C compiler") {
			t.Errorf("%q gives %v", source, err)
		}
	}
}
