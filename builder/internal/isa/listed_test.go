package isa

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/simdop/simdop/builder/internal/testtool"
)

// listed has the extensions that docs/ops.md names, each with the forms that differ in size or encoding.
var listed = map[string]map[string]string{
	x86: {
		"bmi1":   "andn %eax, %ebx, %ecx; blsr (%rdi), %r9; bextr %r8, %r9, %r10; tzcnt %ax, %r8w; tzcnt 8(%rip), %rax",
		"bmi2":   "pext %eax, %ebx, %ecx; mulx (%r12), %r9, %r10; rorx $3, 8(%rip), %rax; shlx %eax, %fs:(%rdi), %ecx",
		"lzcnt":  "lzcnt %ax, %bx; lzcnt %eax, %r8d; lzcnt (%rdi), %rax; .byte 0xf3, 0x66, 0x0f, 0xbd, 0xc0",
		"movbe":  "movbe (%rdi), %ax; movbe %r8d, (%rdi); movbe (%r8), %rax",
		"adx":    "adcx %eax, %ebx; adcx (%rdi), %r9; adox %r8d, %eax; adox (%edi), %rax; adcx %fs:(%rdi), %rax",
		"cx16":   "cmpxchg16b (%rdi); lock cmpxchg16b 8(%r8)",
		"sahf":   "sahf; lahf",
		"rdrand": "rdrand %ax; rdrand %r9w; rdrand %eax; rdrand %r9d; rdrand %rax; rdrand %r9",
		"rdtscp": "rdtscp",
		"xsave":  "xgetbv",
		"sse4.2": "crc32b %al, %eax; crc32w %ax, %eax; crc32w (%r8), %r9d; crc32l (%rdi), %eax; crc32q %rax, %rax",
		"popcnt": "popcnt %ax, %ax; popcnt %eax, %eax; popcnt (%rdi), %r8",
		"avx":    "vzeroupper; {vex3} vzeroupper; {vex3} vzeroall; {vex3} vaddps %ymm0, %ymm1, %ymm2; vmovups (%edi), %xmm0",

		"aes":        "aesenc (%rdi), %xmm9; aeskeygenassist $1, %xmm0, %xmm1; vaesimc %xmm0, %xmm1",
		"pclmul":     "pclmulqdq $0, (%rdi), %xmm9; vpclmulqdq $17, %xmm0, %xmm1, %xmm2",
		"vaes":       "vaesenc %ymm0, %ymm1, %ymm2; vaesdec %xmm20, %xmm1, %xmm2; vaesenclast 64(%rdi), %zmm1, %zmm2",
		"vpclmulqdq": "vpclmulqdq $0, %ymm0, %ymm1, %ymm2; vpclmulqdq $0, %zmm0, %zmm1, %zmm22",
		"gfni":       "gf2p8mulb %xmm0, %xmm9; gf2p8affineinvqb $0, (%edi), %xmm1; vgf2p8mulb %ymm0, %ymm1, %ymm2; vgf2p8affineqb $0, (%rdi){1to8}, %zmm1, %zmm2{%k1}",
		"sha":        "sha1rnds4 $1, %xmm8, %xmm9; sha1nexte (%rdi), %xmm0; sha256rnds2 %xmm1, %xmm10; sha256msg2 8(%rip), %xmm1",

		"avxvnni":     "{vex} vpdpbusd %xmm0, %xmm1, %xmm2; {vex} vpdpwssds (%rdi), %ymm1, %ymm12",
		"avxvnniint8": "vpdpbssd %xmm0, %xmm1, %xmm2; vpdpbsuds (%r8), %ymm1, %ymm12; vpdpbuud 8(%rip), %ymm9, %ymm2",
		"avxifma":     "{vex} vpmadd52luq %xmm0, %xmm1, %xmm2; {vex} vpmadd52huq (%rdi), %ymm1, %ymm2",

		"avx512f":            "vaddps {rz-sae}, %zmm0, %zmm1, %zmm2; vcvtsd2si {ru-sae}, %xmm0, %rax; vgetexpss {sae}, %xmm0, %xmm1, %xmm2{%k1}{z}",
		"avx512vbmi":         "vpermb %xmm0, %xmm1, %xmm2; vpermt2b (%rdi), %ymm1, %ymm2{%k1}; vpmultishiftqb (%rdi){1to8}, %zmm1, %zmm2",
		"avx512vbmi2":        "vpcompressb %xmm0, (%rdi){%k1}; vpexpandw %ymm0, %ymm1{%k1}{z}; vpshrdw $1, %zmm0, %zmm1, %zmm2",
		"avx512vnni":         "vpdpbusd %xmm0, %xmm1, %xmm2; vpdpwssd (%rdi){1to16}, %zmm1, %zmm2",
		"avx512bitalg":       "vpopcntb %xmm0, %xmm1; vpopcntw (%rdi), %zmm1; vpshufbitqmb %ymm0, %ymm1, %k1",
		"avx512vpopcntdq":    "vpopcntd %xmm0, %xmm1; vpopcntq (%rdi){1to8}, %zmm1",
		"avx512ifma":         "vpmadd52luq %xmm0, %xmm1, %xmm2; vpmadd52huq (%rdi){1to8}, %zmm1, %zmm2",
		"avx512bf16":         "vdpbf16ps %xmm0, %xmm1, %xmm2; vcvtneps2bf16 %zmm0, %ymm1; vcvtne2ps2bf16 (%rdi){1to8}, %ymm1, %ymm2",
		"avx512vp2intersect": "vp2intersectd %xmm0, %xmm1, %k2; vp2intersectq (%rdi), %zmm1, %k2",
	},
	arm: {
		"aes":     "aese v0.16b, v1.16b; aesimc v30.16b, v31.16b",
		"pmull":   "pmull v0.1q, v1.1d, v2.1d; pmull2 v0.1q, v1.2d, v2.2d",
		"sha1":    "sha1h s0, s1; sha1c q0, s1, v2.4s; sha1su1 v0.4s, v1.4s",
		"sha2":    "sha256h2 q0, q1, v2.4s; sha256su0 v0.4s, v1.4s",
		"sha3":    "eor3 v0.16b, v1.16b, v2.16b, v31.16b; xar v0.2d, v1.2d, v2.2d, #63; rax1 v26.2d, v1.2d, v2.2d",
		"sha512":  "sha512h q0, q1, v2.2d; sha512su0 v0.2d, v1.2d",
		"crc32":   "crc32b w0, w1, w2; crc32ch w0, w1, w2; crc32w w0, w1, w2; crc32cx w0, w1, x2",
		"lse":     "casalb w0, w1, [x2]; casp x0, x1, x2, x3, [sp]; swph w0, w1, [x2]; stadd x0, [x1]; ldumaxal w0, w1, [x2]",
		"rcpc":    "ldaprb w0, [x1]; ldaprh w0, [x1]; ldapr w0, [sp]; ldapr x0, [x1]",
		"rdm":     "sqrdmlah h0, h1, h2; sqrdmlsh v0.4s, v1.4s, v2.s[3]; sqrdmlah v0.4h, v1.4h, v2.4h; sqrdmlsh s0, s1, v2.s[1]",
		"dotprod": "sdot v0.2s, v1.8b, v2.8b; udot v0.4s, v1.16b, v31.4b[3]",
		"i8mm":    "smmla v0.4s, v1.16b, v2.16b; usdot v0.2s, v1.8b, v2.8b; sudot v0.4s, v1.16b, v2.4b[3]",
	},
}

func TestListedExtensionsAreFound(t *testing.T) {
	for triple, extensions := range listed {
		for extension, forms := range extensions {
			t.Run(extension+" on "+triple, func(t *testing.T) {
				if extension == "avxvnniint8" || extension == "avxifma" { // which an older assembler lacks
					testtool.NeedToRun(t, testtool.Assembler(t, triple, forms, filepath.Join(t.TempDir(), "probe.o")))
				}
				instructions := decoded(t, triple, forms)
				if want := strings.Count(forms, ";") + 1; len(instructions) != want {
					t.Errorf("there are %d instructions, want %d", len(instructions), want)
				}
				for _, in := range instructions {
					if !slices.Contains(in.Extensions, extension) {
						t.Errorf("%s needs %v", in.Text, in.Extensions)
					}
				}
			})
		}
	}
}
