package isa

import (
	"bytes"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

// checkRefusals gives objdump's text for each encoding that we refuse to the assembler, with only
// the extensions that we detect. We must accept what comes out, which is how compilers encode it.
func (a authority) checkRefusals(t *testing.T, refused []byte) {
	var texts []string
	for offset, text := range a.objdumpOf(t, refused) {
		if offset%a.stride == 0 && !a.unwanted.MatchString(text) {
			texts = append(texts, text)
		}
	}
	slices.Sort(texts)
	var samples, faults []sample
	for _, text := range slices.Compact(texts) {
		samples = append(samples, sample{assembly: text})
	}
	directives := a.arch(a.detected, false)
	samples, _ = a.assemble(t, directives, samples)
	for i, code := range a.encode(t, directives, samples) {
		if _, ok := a.accepts(code); !ok {
			faults = append(faults, sample{code: code, assembly: samples[i].assembly})
		}
	}
	report(t, faults, "are refused")
}

// padded gives each instruction of amd64 the same room. Prefixes and a nop bring objdump back in step.
func (a authority) padded(code []byte) []byte {
	if a.stride == len(code) {
		return code
	}
	code = code[:len(code)-spareBytes]
	return slices.Concat(code, bytes.Repeat([]byte{0x66}, a.stride-len(code)-1), a.padding)
}

// encode returns the bytes of each sample, up to the next stride.
func (a authority) encode(t *testing.T, directives string, samples []sample) [][]byte {
	source := []string{directives}
	for _, s := range samples {
		source = append(source, s.assembly, ".balign "+strconv.Itoa(a.stride))
	}
	path := filepath.Join(t.TempDir(), "code.o")
	cmd := exec.Command(a.triple+"-as", "-o", path)
	cmd.Stdin = strings.NewReader(strings.Join(source, "\n") + "\n")
	testtool.Run(t, cmd)
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	code, err := file.Section(".text").Data()
	if err != nil || len(code) != a.stride*len(samples) {
		t.Fatalf("%d instructions give %d bytes: %v", len(samples), len(code), err)
	}
	return slices.Collect(slices.Chunk(code, a.stride))
}
