// The AVX2 form of <simdop/vec_int.h>, which describes it.

#define VI32_X86_(intrinsic) _mm256_##intrinsic
typedef __m256i vi32_x86_;
typedef __m256i vu8_mask;

VF32_INLINE vi32_mask vi32_eq(vi32 a, vi32 b) { return (vi32_mask)(a == b); }
VF32_INLINE vi32_mask vi32_lt(vi32 a, vi32 b) { return (vi32_mask)(a < b); }
VF32_INLINE vi32 vi32_select(vi32_mask m, vi32 a, vi32 b) { return (vi32)vf32_select(m, (vf32)a, (vf32)b); }

VF32_INLINE vu8_mask vu8_eq(vu8 a, vu8 b) { return (vu8_mask)(a == b); }
VF32_INLINE vu8_mask vu8_lt(vu8 a, vu8 b) { return (vu8_mask)(a < b); }

// Not _mm256_blendv_epi8, which gcc 12 folds to its first operand when plain char is unsigned.
VF32_INLINE vu8 vu8_select(vu8_mask m, vu8 a, vu8 b) { return ((vu8)m & a) | (~(vu8)m & b); }

VF32_INLINE __m256i vu8_repeat_(__m128i a) { return _mm256_broadcastsi128_si256(a); }
VF32_INLINE __m256i vi32_fold_to_eight_(vi32 a) { return (__m256i)a; }

#include <simdop/vec_int_x86.h>
