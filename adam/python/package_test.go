// Package python_test builds the PyTorch package, installs it, and runs the tests in tests on it.
package python_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestPackage tests the wheel that SIMDOP_WHEEL names, or else one that it builds.
func TestPackage(t *testing.T) {
	python := os.Getenv("SIMDOP_PYTHON")
	if python == "" || testing.Short() {
		t.Skip("needs SIMDOP_PYTHON to name a Python with the packages in CONTRIBUTING.md, and no -short")
	}
	python, err := exec.LookPath(python)
	must(t, err)
	run := func(env []string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), python, append([]string{"-B", "-m"}, args...)...)
		cmd.Dir = "tests" // where the package's source cannot be imported
		cmd.Env = append(os.Environ(), env...)
		output, err := cmd.CombinedOutput()
		t.Logf("%s", output)
		must(t, err)
	}
	// go test caches a pass until a file that the test itself has opened changes.
	must(t, os.CopyFS(t.TempDir(), os.DirFS(".")))

	source := os.Getenv("SIMDOP_WHEEL")
	if source == "" {
		source = "../"
	}
	installed, runs := t.TempDir(), t.TempDir()
	run(nil, "pip", "install", "--no-build-isolation", "--no-deps", "--no-index", "--target", installed, source)
	writeRuns(t, runs)
	noPrograms := "PATH=" + filepath.Join(installed, "empty") // so neither Go nor a compiler
	run([]string{noPrograms, "PYTHONPATH=" + installed, "SIMDOP_GO_RUNS=" + runs}, "pytest", "-q", "-rs", "-p", "no:cacheprovider")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
