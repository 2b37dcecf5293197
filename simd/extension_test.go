package simd

import (
	"strings"
	"testing"
)

// Generated packages hold these names, and those who import one cannot generate it again.
// A name that went would quietly cost such a package its best variant.
func TestExtensionsKeepTheirNames(t *testing.T) {
	check := func(arch, names string) {
		for name := range strings.FieldsSeq(names) {
			if findExtension(extensions(), arch, name).Name != name {
				t.Errorf("%s is gone", name)
			}
		}
	}
	check("amd64", `sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c bmi1 bmi2 lzcnt movbe adx cx16 sahf
		rdrand rdtscp xsave aes pclmul sha vaes vpclmulqdq gfni avxvnni avxvnniint8 avxifma avx512f avx512cd avx512bw avx512dq
		avx512vl avx512vbmi avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq avx512ifma avx512bf16 avx512vp2intersect`)
	check("arm64", "aes pmull sha1 sha2 sha3 sha512 crc32 lse rcpc rdm dotprod i8mm")
}
