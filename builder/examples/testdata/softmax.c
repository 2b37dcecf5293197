#include "../../internal/gallery/c/softmax.c"

#ifdef __AVX512__
#define X(name) _mm512_##name
#else
#define X(name) _mm256_##name
#endif

// The polynomial is vf32_exp's. As is usual by hand, this counts on x being at most 0,
// and AVX2 gives up subnormal results so that 2^k is one factor.
static inline vf32 exp_by_hand(vf32 x) {
	const vf32 rounder = X(set1_ps)(0x1.8p23f + 127);
#ifdef __AVX512__
	x = X(max_ps)(X(set1_ps)(-104), x);
#else
	x = X(max_ps)(X(set1_ps)(-88), x);
#endif
	const vf32 sum = X(fmadd_ps)(x, X(set1_ps)(0x1.715476p0f), rounder), k = sum - rounder;
	const vf32 r = X(fmadd_ps)(k, X(set1_ps)(0x1.05c61p-29f), X(fmadd_ps)(k, X(set1_ps)(-0x1.62e43p-1f), x));
	const float terms[] = {0x1.12398ap-7f, 0x1.5558bp-5f, 0x1.555492p-3f, 0x1.fffffcp-2f, 1, 1};
	vf32 y = X(set1_ps)(0x1.6a4d72p-10f);
	for (int i = 0; i < 6; i++)
		y = X(fmadd_ps)(y, r, X(set1_ps)(terms[i]));
#ifdef __AVX512__
	return _mm512_scalef_ps(y, k);
#else
	return y * (vf32)_mm256_slli_epi32((__m256i)sum, 23);
#endif
}

// n is a multiple of the number of lanes.
static void by_hand(size_t n, const float *x, float *y) {
	vf32 largest = X(set1_ps)(-__builtin_inff()), sum = X(setzero_ps)();
	for (size_t i = 0; i < n; i += VF32_LANES)
		largest = X(max_ps)(X(loadu_ps)(x + i), largest);
	const vf32 shift = X(set1_ps)(vf32_reduce_max(largest));
	for (size_t i = 0; i < n; i += VF32_LANES) {
		const vf32 e = exp_by_hand(X(loadu_ps)(x + i) - shift);
		X(storeu_ps)(y + i, e);
		sum += e;
	}
	const vf32 scale = X(set1_ps)(1 / vf32_reduce_sum(sum));
	for (size_t i = 0; i < n; i += VF32_LANES)
		X(storeu_ps)(y + i, X(loadu_ps)(y + i) * scale);
}

// The result depends on every input, through the sum.
static float first_result(void kernel(size_t, const float *, float *), size_t n, const float *x) {
	static float y[4096] __attribute__((aligned(64)));
	if (n > sizeof y / sizeof *y)
		__builtin_trap();
	kernel(n, x, y);
	return y[0];
}

#define PORTABLE softmax
#define CALL(kernel) first_result(kernel, n / sizeof(float), (const float *)a)
#include "pair.h"
