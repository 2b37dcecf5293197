// The AVX-512 form of <simdop/vec_int.h>, which describes it.

#define VI32_X86_(intrinsic) _mm512_##intrinsic
typedef __m512i vi32_x86_;
typedef __mmask64 vu8_mask;

VF32_INLINE vi32_mask vi32_eq(vi32 a, vi32 b) { return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b); }
VF32_INLINE vi32_mask vi32_lt(vi32 a, vi32 b) { return _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b); }
VF32_INLINE vi32 vi32_select(vi32_mask m, vi32 a, vi32 b) { return (vi32)_mm512_mask_blend_epi32(m, (__m512i)b, (__m512i)a); }

VF32_INLINE vu8_mask vu8_eq(vu8 a, vu8 b) { return _mm512_cmpeq_epi8_mask((__m512i)a, (__m512i)b); }
VF32_INLINE vu8_mask vu8_lt(vu8 a, vu8 b) { return _mm512_cmplt_epu8_mask((__m512i)a, (__m512i)b); }
VF32_INLINE vu8 vu8_select(vu8_mask m, vu8 a, vu8 b) { return (vu8)_mm512_mask_blend_epi8(m, (__m512i)b, (__m512i)a); }

VF32_INLINE __m512i vu8_repeat_(__m128i a) { return _mm512_broadcast_i32x4(a); }
VF32_INLINE __m256i vi32_fold_to_eight_(vi32 a) {
	return _mm256_add_epi32(_mm512_castsi512_si256((__m512i)a), _mm512_extracti64x4_epi64((__m512i)a, 1));
}

#include <simdop/vec_int_x86.h>
