package bind

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

// A result is the declaration of a type whose name is @, and its type in Go or a part of its refusal.
type result struct{ declaration, want string }

// checkResults asks a compiler about a function that returns each of the types.
func checkResults(t *testing.T, compiler, language string, results []result) {
	testtool.NeedBriefly(t, compiler)
	testtool.NeedToRun(t, exec.Command(compiler, "-fsyntax-only", "-x", language, os.DevNull))
	source := "#include <stdint.h>\n"
	for i, r := range results {
		source += strings.ReplaceAll(r.declaration+"\nSIMDOP_EXPORT @ get_@(void);\n", "@", fmt.Sprint("t", i))
	}
	u := learn(t, compiler, language, source)
	for i, r := range results {
		f, err := u.Exports[i].Bind()
		got := f.Result.Go
		if f.Result.IsStruct() {
			got = "struct"
		}
		if err == nil && got != r.want || err != nil && !strings.Contains(err.Error(), "it "+r.want) {
			t.Errorf("%s gives %s, %v; want %s", r.declaration, got, err, r.want)
		}
	}
}

// learn returns a source with the compiler's answers.
func learn(t *testing.T, compiler, language, source string) Unit {
	path := testtool.Write(t, filepath.Join(t.TempDir(), "op"), source)
	u := ScanPreprocessed(testtool.Run(t, exec.Command(compiler, "-E", "-x", language, path)))
	probe := NewProbe(u.Exports)
	cmd := exec.Command(compiler, "-w", "-gdwarf-4", "-DSIMDOP_EXPORT=", "-include", path, "-c", "-x", language, "-", "-o", path+".o")
	cmd.Stdin = bytes.NewReader(probe.Source())
	testtool.Run(t, cmd)
	object, err := os.ReadFile(path + ".o")
	if err != nil {
		t.Fatal(err)
	}
	answers, err := probe.Answers(u, object)
	if err != nil {
		t.Fatal(err)
	}
	u.Learn(answers)
	return u
}

const hidden = "has a bit-field with no name"

var (
	resultsInC = []result{
		{"typedef enum { @_a } @;", "int32"},
		{"typedef enum { @_a = -1 } @;", "int32"},
		{"typedef enum { @_a = 0x80000000 } @;", "uint32"},
		{"typedef enum __attribute__((packed)) { @_a = 200 } @;", "uint8"},
		{"typedef enum __attribute__((packed)) { @_a = -200 } @;", "int16"},
		{"typedef struct { float a; double b; } @;", "struct"},
		{"typedef struct { float a; int :32; double b; } @;", hidden},
		{"typedef struct { float a; int32_t :0; float b; } @;", hidden},
		{"struct @_tag { double b; float a; unsigned :8; }; typedef struct @_tag @;", hidden},
		{"typedef struct { struct @_inner { float a; int :32; double b; } in[1]; } @;", hidden},
		{"typedef struct { int8_t a; int :24; int b; } @;", "struct"},
		{"typedef struct { float a[1 ? 1 : 2]; double b; } @;", "struct"},
	}
	fixedEnums = []result{
		{"typedef enum @_tag : int8_t { @_a } @;", "int8"},
		{"typedef enum : int64_t { @_a } @;", "int64"},
		{"typedef enum : uint16_t { @_a } @;", "uint16"},
		{"typedef enum : unsigned { @_a } @;", "uint32"},
		{"typedef enum : char { @_a } @;", "byte"},
		{"typedef struct { enum : int16_t { @_a } a; float b; } @;", "struct"},
	}
	resultsInCXX = []result{
		{"enum class @ { a };", "int32"},
		{"enum class @ : uint32_t {};", "uint32"},
		{"enum class @ : bool { a };", "bool"},
		{"struct @ { public: float a = 1 ? 2 : 3; double b; constexpr @(int) : b(0) {} };", "struct"},
		{"class @ { public: float a; int : 32; double b; };", hidden},
		{"template <class T> struct @_of { T a; int : 32; double b; }; using @ = @_of<float>;", hidden},
	}
	bigEndian = []result{
		{`typedef struct __attribute__((scalar_storage_order("big-endian"))) { int a[2]; } @;`, "stores its numbers big-endian"},
		{"#pragma scalar_storage_order big-endian\ntypedef struct { int a; } @;\n#pragma scalar_storage_order default", "stores its numbers big-endian"},
		{"typedef struct { int a; } @;", "struct"},
	}
)

func TestTypesAreWhatTheCompilerMakesThem(t *testing.T) {
	for _, compiler := range []string{"gcc", "clang"} {
		t.Run(compiler+" c", func(t *testing.T) { checkResults(t, compiler, "c", resultsInC) })
		t.Run(compiler+" c++", func(t *testing.T) {
			checkResults(t, compiler, "c++", slices.Concat(resultsInC, fixedEnums, resultsInCXX))
		})
	}
	t.Run("clang's enums in c", func(t *testing.T) { checkResults(t, "clang", "c", fixedEnums) })
	t.Run("gcc's byte order", func(t *testing.T) {
		testtool.NeedGNU(t)
		checkResults(t, "gcc", "c", bigEndian)
	})
}

func TestAConstantHasItsTypeInABound(t *testing.T) {
	testtool.NeedBriefly(t, "cc")
	u := learn(t, "cc", "c", "enum { TWO = 2 };\nSIMDOP_EXPORT void f(int n, char x[(n - TWO) % 8 + 1], char y[(n - sizeof(short)) % 8]);")
	f, err := u.Exports[0].Bind()
	if err != nil {
		t.Fatal(err)
	}
	if x, y := f.Params[1].Bound.eval([]int{1}), f.Params[2].Bound.eval([]int{1}); x != 0 || y != 7 {
		t.Errorf("the bounds are %d and %d, want 0 and 7", x, y)
	}
}
