// Package simd says which instruction sets simdop has code for, and which of
// them this CPU and operating system can run.
//
// Setting SIMDOP_MAX_TARGET to a target's name, such as avx2, rules out every
// better target for the whole process. GODEBUG=cpu.NAME=off is honoured too.
package simd

import (
	"fmt"
	"slices"

	"golang.org/x/sys/cpu"
)

// A Target is an instruction set that kernels are built for.
// The values have no order, and more will come.
type Target int

// The targets.
const (
	Auto   Target = iota // stands for Best()
	Scalar               // runs on any CPU
	AVX2                 // amd64 with AVX, AVX2, FMA and F16C
	AVX512               // all of AVX2, and AVX-512 F, CD, BW, DQ and VL
	NEON                 // arm64
)

// A feature is something that a target needs from the CPU and the OS.
type feature struct {
	name     string // as in GODEBUG=cpu.NAME=off
	compiler string // as in gcc's and clang's -mNAME; empty if they need no switch
	present  *bool
}

// A row is all that is known of one target, so that the parts cannot disagree.
type row struct {
	target  Target
	name    string
	aliases []string
	define  string
	arch    string // a GOARCH; empty for all of them
	needs   []feature
}

// x/sys/cpu's switches do not cascade, and its FMA and F16C are bare CPUID
// bits, so a row lists every feature it uses, implied or not.
// Compilers turn the first five on with AVX.
var avx2Needs = []feature{
	{"sse3", "", &cpu.X86.HasSSE3},
	{"ssse3", "", &cpu.X86.HasSSSE3},
	{"sse41", "", &cpu.X86.HasSSE41},
	{"sse42", "", &cpu.X86.HasSSE42},
	{"popcnt", "", &cpu.X86.HasPOPCNT},
	{"avx", "avx", &cpu.X86.HasAVX},
	{"avx2", "avx2", &cpu.X86.HasAVX2},
	{"fma", "fma", &cpu.X86.HasFMA},
	{"f16c", "f16c", &cpu.X86.HasF16C},
}

// table lists the targets of each architecture best first.
var table = []row{
	{AVX512, "avx512", []string{"avx-512"}, "-D__AVX512__", "amd64", slices.Concat(avx2Needs, []feature{
		{"avx512", "", &cpu.X86.HasAVX512},
		{"avx512f", "avx512f", &cpu.X86.HasAVX512F},
		{"avx512cd", "avx512cd", &cpu.X86.HasAVX512CD},
		{"avx512bw", "avx512bw", &cpu.X86.HasAVX512BW},
		{"avx512dq", "avx512dq", &cpu.X86.HasAVX512DQ},
		{"avx512vl", "avx512vl", &cpu.X86.HasAVX512VL},
	})},
	{AVX2, "avx2", []string{"avx256"}, "-D__AVX256__", "amd64", avx2Needs},
	{NEON, "neon", nil, "-D__NEON__", "arm64", nil},
	{Scalar, "scalar", nil, "-D__SCALAR__", "", nil},
}

// All returns the targets of every architecture, each one's best first. The last
// is [Scalar]. It is what "all" means in a list.
func All() []Target {
	targets := make([]Target, len(table))
	for i, r := range table {
		targets[i] = r.target
	}
	return targets
}

// row returns t's row. A value that is no target gets Scalar's, and false.
func (t Target) row() (row, bool) {
	if t == Auto {
		t = Best()
	}
	for _, r := range table {
		if r.target == t {
			return r, true
		}
	}
	return table[len(table)-1], false
}

// String returns the name that [ParseTargets] reads.
func (t Target) String() string {
	if t == Auto {
		return "auto"
	}
	if r, ok := t.row(); ok {
		return r.name
	}
	return fmt.Sprintf("Target(%d)", int(t))
}

// Define returns the compiler argument that tells C code which target it is
// built for, such as -D__AVX256__. It is never empty: a value that is no target
// gets -D__SCALAR__.
func (t Target) Define() string {
	r, _ := t.row()
	return r.define
}

// Arch returns the GOARCH that t belongs to, or "" if it runs on all of them.
func (t Target) Arch() string {
	r, _ := t.row()
	return r.arch
}

// Features returns what a C compiler must enable for t, spelled as gcc and
// clang spell it after -m and in a target attribute.
func (t Target) Features() []string {
	r, _ := t.row()
	var names []string
	for _, f := range r.needs {
		if f.compiler != "" {
			names = append(names, f.compiler)
		}
	}
	return names
}
