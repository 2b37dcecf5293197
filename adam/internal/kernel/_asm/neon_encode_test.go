package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// TestEncodings has an independent assembler encode the comment of every word
// in the NEON kernels.
func TestEncodings(t *testing.T) {
	assembler, err := exec.LookPath("llvm-mc")
	if err != nil {
		if os.Getenv("SIMDOP_REQUIRE_TOOLS") == "1" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	file, err := os.ReadFile("../neon_arm64.s")
	if err != nil {
		t.Fatal(err)
	}
	source := string(file)
	words := regexp.MustCompile(`WORD \$0x([0-9a-f]{8}) // (.*)`).FindAllStringSubmatch(source, -1)
	if n := strings.Count(source, "WORD"); n == 0 || n != len(words) {
		t.Fatalf("%d of %d words have their instruction beside them", len(words), n)
	}
	var text strings.Builder
	for _, w := range words {
		fmt.Fprintln(&text, w[2])
	}
	cmd := exec.Command(assembler, "-triple=aarch64", "-show-encoding")
	cmd.Stdin = strings.NewReader(text.String())
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	encoded := regexp.MustCompile(`encoding: \[0x(..),0x(..),0x(..),0x(..)\]`).FindAllStringSubmatch(string(out), -1)
	if len(encoded) != len(words) {
		t.Fatalf("llvm-mc encoded %d instructions of %d", len(encoded), len(words))
	}
	for i, b := range encoded {
		if want := b[4] + b[3] + b[2] + b[1]; words[i][1] != want {
			t.Errorf("%s is %s, and llvm-mc makes it %s", words[i][2], words[i][1], want)
		}
	}
}
