package docs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A private name ends in an underscore.
var publicName = regexp.MustCompile(`\b(?i:vf32|vf64|vi32|vu8)(_\w*[^\W_])?\b`)

func publicNames(text []byte) []string {
	return slices.Compact(slices.Sorted(slices.Values(publicName.FindAllString(string(text), -1))))
}

// The page has every public name of each target's headers, and no other. Macros make some
// of the names, so the preprocessor lists them.
func TestHeadersPage(t *testing.T) {
	if _, err := exec.LookPath("cc"); err != nil {
		if os.Getenv("SIMDOP_REQUIRE_TOOLS") == "1" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	page, err := os.ReadFile("headers.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := publicNames(page)

	const include = "../builder/internal/include"
	headers, _ := filepath.Glob(include + "/simdop/*.h")
	var source string
	for _, header := range headers {
		// Reading it here also tells go test's cache that the result depends on it.
		text, err := os.ReadFile(header)
		if err != nil {
			t.Fatal(err)
		}
		if name := "<simdop/" + filepath.Base(header) + ">"; strings.Contains(string(text), "\n#define SIMDOP_") { // only a public one has a guard
			if name != "<simdop/highway.h>" { // which is C++, and has Highway's names
				source += "#include " + name + "\n"
			}
			if !strings.Contains(string(page), name) {
				t.Errorf("the page lacks %s", name)
			}
		}
	}

	// With empty system headers, one compiler can read every architecture's code.
	system := t.TempDir()
	for _, name := range []string{"stddef.h", "stdint.h", "immintrin.h", "arm_neon.h"} {
		if err := os.WriteFile(filepath.Join(system, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, target := range []string{"-D__AVX512__", "-D__AVX512__ -DSIMDOP_AVX512ICL", "-D__AVX256__", "-D__NEON__", "-D__NEON__ -DSIMDOP_NEONDOT", "-D__SCALAR__"} {
		var code []byte
		for _, output := range []string{"-P", "-dM"} { // the declarations, and then the macros
			cc := exec.CommandContext(t.Context(), "cc", append(strings.Fields(target), "-E", output, "-I"+include, "-I"+system, "-xc", "-")...)
			cc.Stdin = strings.NewReader(source)
			out, err := cc.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			code = append(code, out...)
		}
		declared := publicNames(code)
		for _, name := range declared {
			if !slices.Contains(documented, name) {
				t.Errorf("with %s, the headers have %s, which the page lacks", target, name)
			}
		}
		for _, name := range documented {
			if !slices.Contains(declared, name) {
				t.Errorf("with %s, the headers lack %s, which the page has", target, name)
			}
		}
	}
}
