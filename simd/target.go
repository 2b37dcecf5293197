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

// The tiers. A tier is a target above a parent, and is had only by naming it: [Best],
// [Supported] and [All] never give one.
const (
	AVX512ICL Target = 5 // all of AVX512, and VNNI, VBMI, VBMI2, VPOPCNTDQ, BITALG, BMI1 and BMI2
	NEONDot   Target = 6 // arm64 with the dot product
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
	parent  Target // itself, unless it is a tier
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

var avx512Needs = slices.Concat(avx2Needs, []feature{
	{"avx512", "", &cpu.X86.HasAVX512},
	{"avx512f", "avx512f", &cpu.X86.HasAVX512F},
	{"avx512cd", "avx512cd", &cpu.X86.HasAVX512CD},
	{"avx512bw", "avx512bw", &cpu.X86.HasAVX512BW},
	{"avx512dq", "avx512dq", &cpu.X86.HasAVX512DQ},
	{"avx512vl", "avx512vl", &cpu.X86.HasAVX512VL},
})

// table lists the targets of each architecture best first.
var table = []row{
	{AVX512ICL, AVX512, "avx512icl", nil, "-D__AVX512__", "amd64", slices.Concat(avx512Needs, []feature{
		{"avx512vnni", "avx512vnni", &cpu.X86.HasAVX512VNNI},
		{"avx512vbmi", "avx512vbmi", &cpu.X86.HasAVX512VBMI},
		{"avx512vbmi2", "avx512vbmi2", &cpu.X86.HasAVX512VBMI2},
		{"avx512vpopcntdq", "avx512vpopcntdq", &cpu.X86.HasAVX512VPOPCNTDQ},
		{"avx512bitalg", "avx512bitalg", &cpu.X86.HasAVX512BITALG},
		{"bmi1", "bmi", &cpu.X86.HasBMI1},
		{"bmi2", "bmi2", &cpu.X86.HasBMI2},
	})},
	{AVX512, AVX512, "avx512", []string{"avx-512"}, "-D__AVX512__", "amd64", avx512Needs},
	{AVX2, AVX2, "avx2", []string{"avx256"}, "-D__AVX256__", "amd64", avx2Needs},
	// Compilers take the dot product with Armv8.2, which brings the other three.
	{NEONDot, NEON, "neondot", nil, "-D__NEON__", "arm64", []feature{
		{"asimddp", "", &cpu.ARM64.HasASIMDDP},
		{"asimdrdm", "", &cpu.ARM64.HasASIMDRDM},
		{"atomics", "", &cpu.ARM64.HasATOMICS},
		{"crc32", "", &cpu.ARM64.HasCRC32},
	}},
	{NEON, NEON, "neon", nil, "-D__NEON__", "arm64", nil},
	{Scalar, Scalar, "scalar", nil, "-D__SCALAR__", "", nil},
}

func (r row) isTier() bool { return r.parent != r.target }

func list(tiers bool) (targets []Target) {
	for _, r := range table {
		if r.isTier() == tiers {
			targets = append(targets, r.target)
		}
	}
	return targets
}

// All returns the targets of every architecture, each one's best first, and no tier.
// The last is [Scalar]. It is what "all" means in a list.
func All() []Target { return list(false) }

// Tiers returns the tiers of every architecture.
func Tiers() []Target { return list(true) }

// Parent returns the target below a tier, and t itself if it is no tier.
func (t Target) Parent() Target {
	if r, _ := t.row(); r.isTier() {
		return r.parent
	}
	return t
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
// gets -D__SCALAR__. A tier has its parent's.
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
// clang spell it after -m and in a target attribute. [NEONDot] has none:
// it takes an -march.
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
