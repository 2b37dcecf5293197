// The AVX2 form of the vector layer. Include <simdop/vec.h>, which describes it.
#include <immintrin.h>

#define VF32_LANES 8
typedef __m256 vf32;
typedef __m256 vf32_mask;

VF32_INLINE vf32 vf32_set(float x) { return _mm256_set1_ps(x); }
VF32_INLINE vf32 vf32_load(const float *p) { return _mm256_loadu_ps(p); }
VF32_INLINE void vf32_store(float *p, vf32 a) { _mm256_storeu_ps(p, a); }

VF32_INLINE vf32 vf32_add(vf32 a, vf32 b) { return _mm256_add_ps(a, b); }
VF32_INLINE vf32 vf32_sub(vf32 a, vf32 b) { return _mm256_sub_ps(a, b); }
VF32_INLINE vf32 vf32_mul(vf32 a, vf32 b) { return _mm256_mul_ps(a, b); }
#if !VF32_ESTIMATES_
VF32_INLINE vf32 vf32_div(vf32 a, vf32 b) { return _mm256_div_ps(a, b); }
VF32_INLINE vf32 vf32_sqrt(vf32 a) { return _mm256_sqrt_ps(a); }
#endif
VF32_INLINE vf32 vf32_abs(vf32 a) { return _mm256_andnot_ps(vf32_set(-0.0f), a); }
VF32_INLINE vf32 vf32_neg(vf32 a) { return _mm256_xor_ps(vf32_set(-0.0f), a); }
VF32_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
VF32_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
VF32_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }

VF32_INLINE vf32_mask vf32_lt(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
VF32_INLINE vf32_mask vf32_le(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
VF32_INLINE vf32_mask vf32_eq(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }

// Left to itself, gcc makes two instructions of a blend with zero.
VF32_INLINE int vf32_known_zero_(vf32 a) {
	const __m256i x = _mm256_castps_si256(a);
	const long long bits = x[0] | x[1] | x[2] | x[3];
	return __builtin_constant_p(bits) && bits == 0;
}
VF32_INLINE vf32 vf32_select(vf32_mask m, vf32 a, vf32 b) {
	return vf32_known_zero_(b) ? _mm256_and_ps(m, a) : vf32_known_zero_(a) ? _mm256_andnot_ps(m, b) : _mm256_blendv_ps(b, a, m);
}

#define VF32_FOLD(op) \
	__m128 x = op(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1)); \
	x = op(x, _mm_movehl_ps(x, x)); \
	return _mm_cvtss_f32(op(x, _mm_movehdup_ps(x)))
VF32_INLINE float vf32_reduce_sum(vf32 a) { VF32_FOLD(_mm_add_ps); }

// Given a NaN or two zeros, the instruction returns its second operand. The OR of
// both orders is then a NaN, or -0 if either zero is.
#define VF32_LEAST_(a, b) _mm_or_ps(_mm_min_ps(a, b), _mm_min_ps(b, a))
VF32_INLINE float vf32_reduce_min(vf32 a) { VF32_FOLD(VF32_LEAST_); }
VF32_INLINE float vf32_reduce_max(vf32 a) { return -vf32_reduce_min(vf32_neg(a)); }
#undef VF32_LEAST_
#undef VF32_FOLD
