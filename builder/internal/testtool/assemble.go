package testtool

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The triples of the two architectures.
const (
	AMD64 = "x86_64-linux-gnu"
	ARM64 = "aarch64-linux-gnu"
)

// everyExtension has the flags that let an assembler take what the tests use. For amd64, it takes all.
var everyExtension = map[string][]string{ARM64: {"-march=armv8.6-a+crypto+sha3+sve+fp16"}}

// Assembler returns the command that assembles text: GNU's for the triple, or else clang's. Either is quick enough for -short.
func Assembler(t testing.TB, triple, text, output string) (cmd *exec.Cmd) {
	t.Helper()
	if _, err := exec.LookPath(triple + "-as"); err == nil {
		cmd = exec.Command(triple+"-as", append(everyExtension[triple], "-o", output)...)
	} else {
		NeedToRun(t, exec.Command("clang", "--version"))
		cmd = exec.Command("clang", append(everyExtension[triple], "--target="+triple, "-c", "-x", "assembler", "-", "-o", output)...)
	}
	cmd.Stdin = strings.NewReader(text + "\n")
	return cmd
}

// Assemble returns an ELF object.
func Assemble(t testing.TB, triple, text string) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "op.o")
	Run(t, Assembler(t, triple, text, path))
	object, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return object
}
