package simd

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// OnlyWith returns t if this CPU has all the named extensions, and otherwise [Scalar].
// A generated package passes it to [Pick] for a variant that holds instructions beyond
// its target's, under the names that simdop gen has logged. No CPU has an unknown name.
func (t Target) OnlyWith(extensions ...string) Target {
	present := hostExtensions()
	for _, name := range extensions {
		if !present[name] {
			return Scalar
		}
	}
	return t
}

func hostExtensions() map[string]bool {
	switch runtime.GOARCH {
	case "amd64":
		return extensionsOfAMD64()
	case "arm64":
		return extensionsOfARM64()
	}
	return nil
}

func extensionsOfAMD64() map[string]bool {
	x86 := &cpu.X86
	// x/sys/cpu reports three extensions only beside AVX-512, though other CPUs have them too.
	// Where it does report them, it has the last word, since it reads GODEBUG.
	evenWithoutAVX512 := func(reported bool, id cpuid.FeatureID) bool {
		return reported || !x86.HasAVX512F && cpuid.CPU.Has(id)
	}
	return map[string]bool{
		"sse3":   x86.HasSSE3,
		"ssse3":  x86.HasSSSE3,
		"sse4.1": x86.HasSSE41,
		"sse4.2": x86.HasSSE42,
		"popcnt": x86.HasPOPCNT,
		"avx":    x86.HasAVX,
		"avx2":   x86.HasAVX2,
		"fma":    x86.HasFMA,
		"f16c":   x86.HasF16C,

		"bmi1":   x86.HasBMI1,
		"bmi2":   x86.HasBMI2,
		"lzcnt":  x86.HasLZCNT,
		"movbe":  x86.HasMOVBE,
		"adx":    x86.HasADX,
		"cx16":   x86.HasCX16,
		"sahf":   x86.HasLAHF,
		"rdrand": x86.HasRDRAND,
		"rdtscp": cpuid.CPU.Has(cpuid.RDTSCP),
		"xsave":  x86.HasOSXSAVE,

		"aes":        x86.HasAES,
		"pclmul":     x86.HasPCLMULQDQ,
		"sha":        cpuid.CPU.Has(cpuid.SHA),
		"vaes":       evenWithoutAVX512(x86.HasAVX512VAES, cpuid.VAES),
		"vpclmulqdq": evenWithoutAVX512(x86.HasAVX512VPCLMULQDQ, cpuid.VPCLMULQDQ),
		"gfni":       evenWithoutAVX512(x86.HasAVX512GFNI, cpuid.GFNI),

		"avxvnni":     x86.HasAVXVNNI,
		"avxvnniint8": x86.HasAVXVNNIInt8,
		"avxifma":     x86.HasAVXIFMA,

		"avx512f":            x86.HasAVX512 && x86.HasAVX512F,
		"avx512cd":           x86.HasAVX512CD,
		"avx512bw":           x86.HasAVX512BW,
		"avx512dq":           x86.HasAVX512DQ,
		"avx512vl":           x86.HasAVX512VL,
		"avx512vbmi":         x86.HasAVX512VBMI,
		"avx512vbmi2":        x86.HasAVX512VBMI2,
		"avx512vnni":         x86.HasAVX512VNNI,
		"avx512bitalg":       x86.HasAVX512BITALG,
		"avx512vpopcntdq":    x86.HasAVX512VPOPCNTDQ,
		"avx512ifma":         x86.HasAVX512IFMA,
		"avx512bf16":         x86.HasAVX512BF16,
		"avx512vp2intersect": cpuid.CPU.Has(cpuid.AVX512VP2INTERSECT),
	}
}

func extensionsOfARM64() map[string]bool {
	arm := &cpu.ARM64
	return map[string]bool{
		"aes":     arm.HasAES,
		"pmull":   arm.HasPMULL,
		"sha1":    arm.HasSHA1,
		"sha2":    arm.HasSHA2,
		"sha3":    arm.HasSHA3,
		"sha512":  arm.HasSHA512,
		"crc32":   arm.HasCRC32,
		"lse":     arm.HasATOMICS,
		"rcpc":    arm.HasLRCPC,
		"rdm":     arm.HasASIMDRDM,
		"dotprod": arm.HasASIMDDP,
		"i8mm":    arm.HasI8MM,
	}
}
