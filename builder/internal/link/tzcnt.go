package link

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"regexp"
	"slices"

	"github.com/simdop/simdop/builder/internal/isa"
)

// A CPU without BMI1 runs the bytes of tzcnt as bsf, whose result for 0 and whose flags differ.
// Where neither matters, compilers emit those bytes for every CPU, and spell them "rep bsf".
// So only the text of the assembly tells whether a function needs BMI1.

var (
	tzcntBytes = regexp.MustCompile(`f3(4.)?0fbc`)
	// functionOrRepBSF matches the start of a function, with its symbol, or else a rep bsf.
	functionOrRepBSF = regexp.MustCompile(`\.type\s+([^\s,]+)\s*,\s*[@%]function|\brep[;\s]+bsf`)
)

// NeedsAssembly reports whether the object may hold a tzcnt. If so, it should get [Object.ReadAssembly].
func (o *Object) NeedsAssembly() bool {
	if o.file.Machine != elf.EM_X86_64 {
		return false
	}
	return slices.ContainsFunc(o.file.Sections, func(s *elf.Section) bool {
		if s.Flags&elf.SHF_EXECINSTR == 0 {
			return false
		}
		code, _ := s.Data() // Read has seen that it is all there
		return tzcntBytes.MatchString(hex.EncodeToString(code))
	})
}

// ReadAssembly reads what the compiler writes for the object's source under -S.
func (o *Object) ReadAssembly(text []byte) {
	o.repBSFs = map[string]int{}
	var function string
	for _, match := range functionOrRepBSF.FindAllSubmatch(linesThatMayMatch(text), -1) {
		if match[1] != nil {
			function = string(match[1])
		} else {
			o.repBSFs[function]++
		}
	}
}

// linesThatMayMatch spares the regular expression megabytes of debugging information.
func linesThatMayMatch(text []byte) (kept []byte) {
	followsRep := false
	for line := range bytes.Lines(text) {
		hasRep := bytes.Contains(line, []byte("rep"))
		if hasRep || followsRep || bytes.Contains(line, []byte(".type")) {
			kept = append(kept, line...)
		}
		followsRep = hasRep
	}
	return kept
}

// excuseRepBSF lets f's tzcnts need nothing, if each of them was written as rep bsf.
func (f *function) excuseRepBSF() {
	var tzcnts []*isa.Instruction
	for i, in := range f.instructions {
		if in.Mnemonic == "tzcnt" {
			tzcnts = append(tzcnts, &f.instructions[i])
		}
	}
	if len(tzcnts) <= f.repBSFs {
		for _, in := range tzcnts {
			in.Extensions = nil
		}
	}
}
