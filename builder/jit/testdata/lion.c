// One kernel twice, for BenchmarkVecAgainstIntrinsics: as one loop over
// <simdop/vec.h>, and as each target would have it by hand. Each repeats itself,
// so that the cost of the call does not count.
#include <simdop/vec.h>

#define LR 1e-4f
#define KEEP 0.9999f
#define BETA1 0.9f
#define BETA2 0.99f

SIMDOP_EXPORT void with_vec(size_t repeats, size_t n, float p[n], const float g[n], float m[n]) {
	const vf32 zero = vf32_set(0);
	while (repeats--)
		VF32_FOR(i, lanes, n) {
			vf32 grad = vf32_load_n(g + i, lanes), moment = vf32_load_n(m + i, lanes), value = vf32_load_n(p + i, lanes);
			vf32 blend = vf32_add(vf32_mul(moment, vf32_set(BETA1)), vf32_mul(grad, vf32_set(1 - BETA1)));
			vf32 move = vf32_select(vf32_gt(blend, zero), vf32_set(LR), vf32_select(vf32_lt(blend, zero), vf32_set(-LR), zero));
			vf32_store_n(p + i, lanes, vf32_sub(vf32_mul(value, vf32_set(KEEP)), move));
			vf32_store_n(m + i, lanes, vf32_add(vf32_mul(moment, vf32_set(BETA2)), vf32_mul(grad, vf32_set(1 - BETA2))));
		}
}

SIMDOP_EXPORT void by_hand(size_t repeats, size_t n, float p[n], const float g[n], float m[n]) {
	while (repeats--) {
		size_t i = 0;
#if defined(__AVX512__)
		for (const __m512 zero = _mm512_setzero_ps(); i + 16 <= n; i += 16) {
			__m512 grad = _mm512_loadu_ps(g + i), moment = _mm512_loadu_ps(m + i), blend = moment * BETA1 + grad * (1 - BETA1);
			__m512 move = _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(blend, zero, _CMP_LT_OQ), _mm512_set1_ps(-LR));
			move = _mm512_mask_mov_ps(move, _mm512_cmp_ps_mask(blend, zero, _CMP_GT_OQ), _mm512_set1_ps(LR));
			_mm512_storeu_ps(p + i, _mm512_loadu_ps(p + i) * KEEP - move);
			_mm512_storeu_ps(m + i, moment * BETA2 + grad * (1 - BETA2));
		}
#elif defined(__AVX256__)
		for (const __m256 zero = _mm256_setzero_ps(); i + 8 <= n; i += 8) {
			__m256 grad = _mm256_loadu_ps(g + i), moment = _mm256_loadu_ps(m + i), blend = moment * BETA1 + grad * (1 - BETA1);
			__m256 move = _mm256_and_ps(_mm256_cmp_ps(blend, zero, _CMP_LT_OQ), _mm256_set1_ps(-LR));
			move = _mm256_blendv_ps(move, _mm256_set1_ps(LR), _mm256_cmp_ps(blend, zero, _CMP_GT_OQ));
			_mm256_storeu_ps(p + i, _mm256_loadu_ps(p + i) * KEEP - move);
			_mm256_storeu_ps(m + i, moment * BETA2 + grad * (1 - BETA2));
		}
#elif defined(__NEON__)
		for (; i + 4 <= n; i += 4) {
			float32x4_t grad = vld1q_f32(g + i), moment = vld1q_f32(m + i), blend = moment * BETA1 + grad * (1 - BETA1);
			float32x4_t move = vbslq_f32(vcgtzq_f32(blend), vdupq_n_f32(LR), vbslq_f32(vcltzq_f32(blend), vdupq_n_f32(-LR), vdupq_n_f32(0)));
			vst1q_f32(p + i, vld1q_f32(p + i) * KEEP - move);
			vst1q_f32(m + i, moment * BETA2 + grad * (1 - BETA2));
		}
#endif
		for (; i < n; i++) {
			float grad = g[i], moment = m[i], blend = moment * BETA1 + grad * (1 - BETA1);
			p[i] = p[i] * KEEP - (blend > 0 ? LR : blend < 0 ? -LR : 0);
			m[i] = moment * BETA2 + grad * (1 - BETA2);
		}
	}
}
