#include "../../internal/gallery/c/dot16.c"

#ifdef __AVX512__
#define WIDE(p) _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(p + i) + k))
#define FMA _mm512_fmadd_ps
#else
#define WIDE(p) _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(p + i) + k))
#define FMA _mm256_fmadd_ps
#endif

static float by_hand(size_t n, const uint16_t *a, const uint16_t *b) {
	vf32 sums[4] = {0};
	size_t i = 0;
	for (; i + 4 * VF32_LANES <= n; i += 4 * VF32_LANES)
		for (int k = 0; k < 4; k++)
			sums[k] = FMA(WIDE(a), WIDE(b), sums[k]);
	float total = vf32_reduce_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
	for (; i < n; i++)
		total += _cvtsh_ss(a[i]) * _cvtsh_ss(b[i]);
	return total;
}

#define PORTABLE dot_float16
#define CALL(kernel) kernel(n / sizeof(uint16_t), (const uint16_t *)a, (const uint16_t *)b)
#include "pair.h"
