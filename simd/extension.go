package simd

import (
	"runtime"
	"slices"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// An Extension is a part of an instruction set that some CPUs lack.
type Extension struct {
	Name string // as [Target.OnlyWith] takes it
	// InC is its name to a compiler: on amd64 what follows -m, and on arm64 what follows
	// __ARM_FEATURE_, in lower case. It is empty unless a target has the extension.
	InC string
	// GatesIntrinsics says that clang before 16 declares its intrinsics only if its macro is defined.
	GatesIntrinsics bool
}

// An extensionRow is all that is known of one extension.
type extensionRow struct {
	arch string
	Extension
	godebug string // as in GODEBUG=cpu.NAME=off, if that is not its name
	present bool   // on this CPU
}

func amd64(name, inC string, present bool) extensionRow {
	return extensionRow{arch: "amd64", Extension: Extension{Name: name, InC: inC}, present: present}
}

func arm64(name, inC string, present bool) extensionRow {
	return extensionRow{arch: "arm64", Extension: Extension{Name: name, InC: inC}, present: present}
}

func (e extensionRow) switchedBy(godebug string) extensionRow {
	e.godebug = godebug
	return e
}

func (e extensionRow) gatingIntrinsics() extensionRow {
	e.GatesIntrinsics = true
	return e
}

// evenWithoutAVX512 is for three extensions that x/sys/cpu reports only beside AVX-512, though
// other CPUs have them too. Where it does report them, it has the last word, since it reads GODEBUG.
func evenWithoutAVX512(reported bool, id cpuid.FeatureID) bool {
	return reported || !cpu.X86.HasAVX512F && cpuid.CPU.Has(id)
}

// extensions returns the table of them. Generated packages hold the names, so none may change.
func extensions() []extensionRow {
	x86, arm := &cpu.X86, &cpu.ARM64
	return []extensionRow{
		amd64("sse", "sse", true),
		amd64("sse2", "sse2", true),
		amd64("sse3", "sse3", x86.HasSSE3),
		amd64("ssse3", "ssse3", x86.HasSSSE3),
		amd64("sse4.1", "sse4.1", x86.HasSSE41).switchedBy("sse41"),
		amd64("sse4.2", "sse4.2", x86.HasSSE42).switchedBy("sse42"),
		amd64("popcnt", "popcnt", x86.HasPOPCNT),
		amd64("avx", "avx", x86.HasAVX),
		amd64("avx2", "avx2", x86.HasAVX2),
		amd64("fma", "fma", x86.HasFMA),
		amd64("f16c", "f16c", x86.HasF16C),

		amd64("avx512", "", x86.HasAVX512),
		amd64("avx512f", "avx512f", x86.HasAVX512 && x86.HasAVX512F),
		amd64("avx512cd", "avx512cd", x86.HasAVX512CD),
		amd64("avx512bw", "avx512bw", x86.HasAVX512BW),
		amd64("avx512dq", "avx512dq", x86.HasAVX512DQ),
		amd64("avx512vl", "avx512vl", x86.HasAVX512VL),
		amd64("avx512vnni", "avx512vnni", x86.HasAVX512VNNI),
		amd64("avx512vbmi", "avx512vbmi", x86.HasAVX512VBMI),
		amd64("avx512vbmi2", "avx512vbmi2", x86.HasAVX512VBMI2),
		amd64("avx512vpopcntdq", "avx512vpopcntdq", x86.HasAVX512VPOPCNTDQ),
		amd64("avx512bitalg", "avx512bitalg", x86.HasAVX512BITALG),
		amd64("avx512ifma", "avx512ifma", x86.HasAVX512IFMA),
		amd64("avx512bf16", "", x86.HasAVX512BF16),
		amd64("avx512vp2intersect", "", cpuid.CPU.Has(cpuid.AVX512VP2INTERSECT)),

		amd64("bmi1", "bmi", x86.HasBMI1),
		amd64("bmi2", "bmi2", x86.HasBMI2),
		amd64("lzcnt", "", x86.HasLZCNT),
		amd64("movbe", "", x86.HasMOVBE),
		amd64("adx", "", x86.HasADX),
		amd64("cx16", "", x86.HasCX16),
		amd64("sahf", "", x86.HasLAHF),
		amd64("rdrand", "", x86.HasRDRAND),
		amd64("rdtscp", "", cpuid.CPU.Has(cpuid.RDTSCP)),
		amd64("xsave", "", x86.HasOSXSAVE),

		amd64("aes", "aes", x86.HasAES),
		amd64("pclmul", "pclmul", x86.HasPCLMULQDQ),
		amd64("sha", "", cpuid.CPU.Has(cpuid.SHA)),
		amd64("vaes", "vaes", evenWithoutAVX512(x86.HasAVX512VAES, cpuid.VAES)),
		amd64("vpclmulqdq", "vpclmulqdq", evenWithoutAVX512(x86.HasAVX512VPCLMULQDQ, cpuid.VPCLMULQDQ)),
		amd64("gfni", "gfni", evenWithoutAVX512(x86.HasAVX512GFNI, cpuid.GFNI)),

		amd64("avxvnni", "", x86.HasAVXVNNI),
		amd64("avxvnniint8", "", x86.HasAVXVNNIInt8),
		amd64("avxifma", "", x86.HasAVXIFMA),

		arm64("lse", "atomics", arm.HasATOMICS).switchedBy("atomics"),
		arm64("crc32", "crc32", arm.HasCRC32),
		arm64("rdm", "qrdmx", arm.HasASIMDRDM).switchedBy("asimdrdm"),
		arm64("dotprod", "dotprod", arm.HasASIMDDP).switchedBy("asimddp").gatingIntrinsics(),
		arm64("aes", "", arm.HasAES),
		arm64("pmull", "", arm.HasPMULL),
		arm64("sha1", "", arm.HasSHA1),
		arm64("sha2", "", arm.HasSHA2),
		arm64("sha3", "", arm.HasSHA3),
		arm64("sha512", "", arm.HasSHA512),
		arm64("rcpc", "", arm.HasLRCPC),
		arm64("i8mm", "", arm.HasI8MM),
	}
}

// findExtension returns the zero row, which no CPU has, for an unknown name.
func findExtension(rows []extensionRow, arch, name string) extensionRow {
	i := slices.IndexFunc(rows, func(e extensionRow) bool { return e.arch == arch && e.Name == name })
	if i < 0 {
		return extensionRow{}
	}
	return rows[i]
}

// OnlyWith returns t if this CPU has all the named extensions, and otherwise [Scalar].
// A generated package passes it to [Pick] for a variant that holds instructions beyond
// its target's, under the names that simdop gen has logged. No CPU has an unknown name.
func (t Target) OnlyWith(names ...string) Target {
	rows := extensions()
	for _, name := range names {
		if !findExtension(rows, runtime.GOARCH, name).present {
			return Scalar
		}
	}
	return t
}
