// The AVX-512 form of the vector layer. Include <simdop/vec.h>, which describes it.
#include <immintrin.h>

#define VF32_LANES 16
typedef __m512 vf32;
typedef __mmask16 vf32_mask;

VF32_INLINE vf32 vf32_set(float x) { return _mm512_set1_ps(x); }
VF32_INLINE vf32 vf32_load(const float *p) { return _mm512_loadu_ps(p); }
VF32_INLINE void vf32_store(float *p, vf32 a) { _mm512_storeu_ps(p, a); }

VF32_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm512_add_ps(a, b); }
VF32_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm512_sub_ps(a, b); }
VF32_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm512_mul_ps(a, b); }
#if !VF32_ESTIMATES_
VF32_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm512_div_ps(a, b); }
VF32_INLINE vf32 vf32_sqrt(vf32 a) { return _mm512_sqrt_ps(a); }
#endif
VF32_INLINE vf32 vf32_abs(vf32 a) { return _mm512_andnot_ps(vf32_set(-0.0f), a); }
VF32_INLINE vf32 vf32_neg(vf32 a) { return _mm512_xor_ps(vf32_set(-0.0f), a); }
VF32_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
VF32_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
VF32_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }

VF32_INLINE vf32_mask vf32_lt(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
VF32_INLINE vf32_mask vf32_le(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
VF32_INLINE vf32_mask vf32_eq(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
VF32_INLINE vf32 vf32_select(vf32_mask m, vf32 a, vf32 b) { return _mm512_mask_blend_ps(m, b, a); }

VF32_INLINE float vf32_reduce_sum(vf32 a) { return _mm512_reduce_add_ps(a); }

// Given a NaN or two zeros, the instruction returns its second operand. The OR of
// both orders is then a NaN, or -0 if either zero is.
#define VF32_LEAST_(a, b) _mm512_or_ps(vf32_min(a, b), vf32_min(b, a))
VF32_INLINE float vf32_reduce_min(vf32 a) {
	a = VF32_LEAST_(a, _mm512_shuffle_f32x4(a, a, _MM_SHUFFLE(1, 0, 3, 2)));
	a = VF32_LEAST_(a, _mm512_shuffle_f32x4(a, a, _MM_SHUFFLE(2, 3, 0, 1)));
	a = VF32_LEAST_(a, _mm512_permute_ps(a, _MM_SHUFFLE(1, 0, 3, 2)));
	return _mm512_cvtss_f32(VF32_LEAST_(a, _mm512_movehdup_ps(a)));
}
VF32_INLINE float vf32_reduce_max(vf32 a) { return -vf32_reduce_min(vf32_neg(a)); }
#undef VF32_LEAST_
