// Package simd says which instruction sets simdop has code for, and which of
// them this CPU and operating system can run.
//
// Setting SIMDOP_MAX_TARGET to a target's name, such as avx2, rules out every
// better target for the whole process. GODEBUG=cpu.NAME=off is honoured too.
package simd

import (
	"fmt"
	"strings"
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
	AVX512ICL Target = 5 // all of AVX512, and VNNI, VBMI, VBMI2, VPOPCNTDQ, BITALG, IFMA, VAES, VPCLMULQDQ, GFNI, BMI1 and BMI2
	NEONDot   Target = 6 // arm64 with the dot product
)

// A row is all that is known of one target, so that the parts cannot disagree.
type row struct {
	target   Target
	constant string // the name of that
	parent   Target // of a tier
	name     string
	aliases  []string
	define   string
	arch     string // a GOARCH; empty for all of them

	// The names of the extensions that a compiler is asked for, and of those that it turns on with them.
	// x/sys/cpu's switches do not cascade, and its FMA and F16C are bare CPUID bits, so a CPU is asked for each.
	extensions, implied string

	march, attribute, highway string // as in [Spec]
}

const (
	beforeAVX        = "sse sse2 sse3 ssse3 sse4.1 sse4.2 popcnt "
	avx2Extensions   = "avx avx2 fma f16c "
	avx512Extensions = avx2Extensions + "avx512 avx512f avx512cd avx512bw avx512dq avx512vl "
)

// table lists the targets of each architecture best first.
var table = []row{
	{
		target: AVX512ICL, constant: "AVX512ICL", parent: AVX512, name: "avx512icl", define: "-D__AVX512__", arch: "amd64",
		extensions: avx512Extensions + "avx512vnni avx512vbmi avx512vbmi2 avx512vpopcntdq avx512bitalg bmi1 bmi2 " +
			"avx512ifma aes pclmul vaes vpclmulqdq gfni",
		implied: beforeAVX, highway: "HWY_AVX3_DL",
	},
	{
		target: AVX512, constant: "AVX512", name: "avx512", aliases: []string{"avx-512"}, define: "-D__AVX512__", arch: "amd64",
		extensions: avx512Extensions, implied: beforeAVX, highway: "HWY_AVX3",
	},
	{
		target: AVX2, constant: "AVX2", name: "avx2", aliases: []string{"avx256"}, define: "-D__AVX256__", arch: "amd64",
		extensions: avx2Extensions, implied: beforeAVX, highway: "HWY_AVX2",
	},
	{ // Compilers take the dot product with Armv8.2, which brings the other three.
		target: NEONDot, constant: "NEONDot", parent: NEON, name: "neondot", define: "-D__NEON__", arch: "arm64",
		extensions: "dotprod rdm lse crc32", march: "armv8.2-a+dotprod", attribute: "dotprod,lse,crc,rdm", highway: "HWY_NEON",
	},
	{target: NEON, constant: "NEON", name: "neon", define: "-D__NEON__", arch: "arm64", highway: "HWY_NEON"},
	{target: Scalar, constant: "Scalar", name: "scalar", define: "-D__SCALAR__"},
}

// needs returns the names of all the extensions that a CPU must have.
func (r row) needs() []string { return strings.Fields(r.implied + r.extensions) }

func (r row) isTier() bool { return r.parent != Auto }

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
