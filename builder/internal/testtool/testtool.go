// Package testtool finds the programs that tests run.
package testtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Required reports whether a missing program is a failure, as it is in CI.
func Required() bool { return os.Getenv("SIMDOP_REQUIRE_TOOLS") == "1" }

// CC is this machine's own C compiler: gcc, unless it has only clang.
var CC = ownCompiler()

func ownCompiler() string {
	_, noGCC := exec.LookPath("gcc")
	_, noClang := exec.LookPath("clang")
	if noGCC != nil && noClang == nil {
		return "clang"
	}
	return "gcc"
}

// Toolchains reports whether tests may go beyond [CC], to a second compiler, cross compilers
// and emulators. Those take most of the time, so they have a mage target of their own.
func Toolchains() bool { return os.Getenv("SIMDOP_TEST_TOOLCHAINS") == "1" }

// NeedToolchains skips a test unless [Toolchains] allows it.
func NeedToolchains(t testing.TB) {
	t.Helper()
	if !Toolchains() {
		t.Skip("is left to go tool mage testToolchains")
	}
}

var otherToolchain = regexp.MustCompile(`^(clang|qemu-.*|.*-(gcc|g\+\+))$`)

// IsOtherToolchain reports whether a program is one that only [Toolchains] allows.
func IsOtherToolchain(program string) bool {
	return program != CC && otherToolchain.MatchString(program)
}

// Need skips a test under -short, or if one of the programs is missing or not allowed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("runs ", programs)
	}
	NeedBriefly(t, programs...)
}

// NeedBriefly is [Need] for a test that is quick enough for -short.
func NeedBriefly(t testing.TB, programs ...string) {
	t.Helper()
	if _, isBenchmark := t.(*testing.B); !isBenchmark && slices.ContainsFunc(programs, IsOtherToolchain) {
		NeedToolchains(t)
	}
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil && Required() {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
	}
}

// NeedGNU skips a test unless gcc is GNU's. On macOS it is another name for clang.
func NeedGNU(t testing.TB) {
	t.Helper()
	Need(t, "gcc")
	if strings.Contains(Run(t, exec.Command("gcc", "--version")), "clang") {
		t.Skip("gcc is clang here")
	}
}

// NeedToRun skips a test if cmd fails, as a compiler does that lacks one of its optional libraries.
func NeedToRun(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err == nil {
		return
	}
	if Required() {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	t.Skipf("%v: %v\n%s", cmd, err, out)
}

// Run returns a command's output, and ends the test if it fails.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// Write writes a file, which may be run, and the directories above it.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}
