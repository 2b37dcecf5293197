// Highway within the instructions of avx2 or avx512. Nothing inspects a library, so it may hold
// no BMI, AES or carry-less multiplication, which those targets do not check for.
#include <immintrin.h>

#define HWY_DISABLE_PCLMUL_AES

// Highway's switch for BMI2 would turn off FMA too. So its functions get no extensions
// of their own, and have those of the target's flags.
#include <hwy/base.h>
#undef HWY_PUSH_ATTRIBUTES
#undef HWY_POP_ATTRIBUTES
#define HWY_PUSH_ATTRIBUTES(extensions)
#define HWY_POP_ATTRIBUTES

// These stand in for the intrinsics of BMI that Highway's masks call.
namespace simdop_ {
template <typename T> inline T lowest_bit(T x) { return x & (0 - x); }

template <typename T> inline T low_bits(T x, uint64_t count) {
	count &= 0xff;
	return count < 8 * sizeof(T) ? x & ((T{1} << count) - 1) : x;
}

template <typename T> inline T extract_bits(T x, T mask) {
	T packed = 0;
	for (T next = 1; mask != 0; mask &= mask - 1, next <<= 1)
		packed |= x & lowest_bit(mask) ? next : 0;
	return packed;
}
} // namespace simdop_

#ifndef __BMI2__
#define HWY_DISABLE_PEXT_ON_AVX2
#undef _blsi_u32 // clang's are macros
#undef _blsi_u64
#define _blsi_u32 simdop_::lowest_bit<uint32_t>
#define _blsi_u64 simdop_::lowest_bit<uint64_t>
#define _bzhi_u32 simdop_::low_bits<uint32_t>
#define _bzhi_u64 simdop_::low_bits<uint64_t>
#define _pext_u32 simdop_::extract_bits<uint32_t>
#define _pext_u64 simdop_::extract_bits<uint64_t>
#endif

#include <hwy/highway.h>
#undef HWY_ATTR
#define HWY_ATTR
