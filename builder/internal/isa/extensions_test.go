package isa

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

// An authority is the GNU binutils of one architecture.
type authority struct {
	triple  string
	objdump []string
	set     *Set
	padding []byte // an instruction that does nothing
	stride  int    // more than or as many bytes as an instruction has
	// arch returns the directives that allow just these extensions, or all that there are.
	arch func(extensions []string, all bool) string
	// forEachEncoding calls try with instructions of every kind. Those of the same kind are alike to the assembler.
	forEachEncoding func(try func(code []byte, kind string))
	// implied reports whether the assembler cannot tell that an instruction needs the extension, given the others.
	implied func(extension string, others []string) bool
	// exempt matches the instructions whose extensions the assembler does not give.
	exempt *regexp.Regexp
	// invalid is true where our decoder takes an old instruction with operands or prefixes that it cannot have.
	invalid func(sample) bool

	// detected are the extensions that we take, and mayBeDetected is false of code that cannot belong to one.
	detected      []string
	mayBeDetected func(code []byte) bool
	// unwanted matches the instructions that we refuse, though the assembler takes them with those.
	unwanted *regexp.Regexp
}

// A sample is an instruction that we accept.
type sample struct {
	Instruction
	code     []byte
	assembly string // by objdump
}

// check holds the table of extensions to the assembler. Of every instruction that we accept,
// objdump must find the same length, and the assembler must take its text with the
// extensions that we give, and refuse it if any one of them is left out.
func (a authority) check(t *testing.T, atLeast int) {
	testtool.Need(t, a.triple+"-as", a.triple+"-objdump")
	groups := map[string][]sample{}
	accepted, refused := a.samples()
	a.checkRefusals(t, refused)
	for _, s := range a.disassemble(t, accepted) {
		key := strings.Join(s.Extensions, " ")
		groups[key] = append(groups[key], s)
	}
	checked := 0
	for key, group := range groups {
		extensions := strings.Fields(key)
		// Some of objdump's text, as for a needless prefix, is nothing that the assembler takes.
		group, _ = a.assemble(t, a.arch(nil, true), group)
		if len(group) == 0 {
			t.Errorf("no instruction that needs %q could be checked", key)
		}
		checked += len(group)
		_, refused := a.assemble(t, a.arch(extensions, false), group)
		report(t, refused, "need more than "+strconv.Quote(key))
		for i, extension := range extensions {
			others := slices.Delete(slices.Clone(extensions), i, i+1)
			if !a.implied(extension, others) {
				taken, _ := a.assemble(t, a.arch(others, false), group)
				report(t, taken, "do not need "+extension)
			}
		}
	}
	if checked < atLeast {
		t.Errorf("only %d instructions were checked", checked)
	}
}

func report(t *testing.T, samples []sample, fault string) {
	t.Helper()
	var lines []string
	seen := map[string]bool{}
	for _, s := range samples {
		if key := s.Mnemonic + strings.Fields(s.assembly + " .")[0]; !seen[key] {
			seen[key] = true
			lines = append(lines, fmt.Sprintf("% x: %q to us, %q to objdump", s.code, s.Text, s.assembly))
		}
	}
	if len(lines) > 0 {
		t.Errorf("these %s:\n%s", fault, strings.Join(lines, "\n"))
	}
}

// samples returns an instruction of each kind that we accept, and the bytes of one of each that we refuse.
func (a authority) samples() (accepted []sample, refused []byte) {
	seen := map[string]bool{}
	a.forEachEncoding(func(code []byte, kind string) {
		in, ok := a.accepts(code)
		key := kind + in.Mnemonic
		if seen[key] || in.Calls || in.Jumps || !ok && !a.mayBeDetected(code) {
			return
		}
		seen[key] = true
		if ok {
			accepted = append(accepted, sample{Instruction: in, code: slices.Clone(code[:in.Size])})
		} else {
			refused = append(refused, a.padded(code)...)
		}
	})
	return accepted, refused
}

func (a authority) accepts(code []byte) (Instruction, bool) {
	in, ok := a.set.Decode(code, 0)
	if !ok || slices.Contains(in.Extensions, Undetectable) {
		return Instruction{}, false
	}
	return in, true
}

// objdumpOf returns the text of each instruction, by its offset.
func (a authority) objdumpOf(t *testing.T, code []byte) map[int]string {
	file := testtool.Write(t, filepath.Join(t.TempDir(), "code"), string(code))
	args := slices.Concat([]string{"-D", "-z", "-b", "binary", "--no-show-raw-insn"}, a.objdump, []string{file})
	texts := map[int]string{}
	for line := range strings.Lines(testtool.Run(t, exec.Command(a.triple+"-objdump", args...))) {
		address, text, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		if offset, err := strconv.ParseInt(address, 16, 0); err == nil {
			texts[int(offset)] = text
		}
	}
	return texts
}

// disassemble gives the samples their text, and leaves out those that are exempt or at fault.
func (a authority) disassemble(t *testing.T, samples []sample) (read []sample) {
	stride := a.stride
	var all []byte
	for _, s := range samples {
		all = append(all, s.code...)
		all = append(all, bytes.Repeat(a.padding, (stride-len(s.code))/len(a.padding))...)
	}
	texts := a.objdumpOf(t, all)
	texts[len(all)] = "the end"
	var unknown, otherLength []sample
	for i, s := range samples {
		s.assembly = texts[i*stride]
		switch {
		case a.exempt.MatchString(s.assembly):
		case strings.Contains(s.assembly, "(bad)") || strings.Contains(s.assembly, "undefined"):
			if !a.invalid(s) {
				unknown = append(unknown, s)
			}
		case texts[i*stride+s.Size] == "" || s.Size > 1 && stride > s.Size && texts[i*stride+s.Size-1] != "":
			otherLength = append(otherLength, s)
		default:
			read = append(read, s)
		}
	}
	report(t, unknown, "are unknown to objdump")
	report(t, otherLength, "have another length")
	return read
}

var errorLine = regexp.MustCompile(`(?m)^[^:]*:(\d+): Error`)

func (a authority) assemble(t *testing.T, directives string, samples []sample) (taken, refused []sample) {
	var source strings.Builder
	source.WriteString(directives + "\n")
	for _, s := range samples {
		source.WriteString(s.assembly + "\n")
	}
	cmd := exec.Command(a.triple+"-as", "-o", filepath.Join(t.TempDir(), "code.o"))
	cmd.Stdin = strings.NewReader(source.String())
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, _ := cmd.CombinedOutput()
	failed := map[string]bool{}
	for _, match := range errorLine.FindAllSubmatch(out, -1) {
		failed[string(match[1])] = true
	}
	if failed["1"] {
		t.Fatalf("the assembler does not know %s:\n%.300s", directives, out)
	}
	for i, s := range samples {
		if failed[strconv.Itoa(i+2)] {
			refused = append(refused, s)
		} else {
			taken = append(taken, s)
		}
	}
	return taken, refused
}

// An extension that package simd does not know by our name would rule its variant out on every CPU.
func TestSIMDDetectsEveryExtension(t *testing.T) {
	source, err := os.ReadFile("../../../simd/extension.go")
	if err != nil {
		t.Fatal(err)
	}
	names := []string{"aes", "sha1", "sha2", "crc32", "pmull"}
	for _, rule := range rulesAMD64 {
		names = append(names, strings.Fields(rule.extensions)...)
	}
	for _, newer := range newerInstructions {
		names = append(names, newer.extension)
	}
	for _, name := range names {
		if name != Undetectable && !bytes.Contains(source, []byte("64("+strconv.Quote(name)+",")) {
			t.Errorf("package simd does not detect %s", name)
		}
	}
}
