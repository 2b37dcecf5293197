#include "../../internal/gallery/c/dotint8.c"

// The shorter way, through _mm256_sign_epi8, is wrong for -128.
static int32_t by_hand(size_t n, const int8_t *a, const int8_t *b) {
	size_t i = 0;
#if defined(SIMDOP_AVX512ICL)
	const __m512i bias = _mm512_set1_epi8(-128);
	__m512i sums[4] = {0}, excess[4] = {0};
	for (; i + 256 <= n; i += 256)
		for (int k = 0; k < 4; k++) {
			const __m512i y = _mm512_loadu_si512(b + i + 64 * k);
			sums[k] = _mm512_dpbusd_epi32(sums[k], _mm512_loadu_si512(a + i + 64 * k) ^ bias, y);
			excess[k] = _mm512_dpbusd_epi32(excess[k], bias, y);
		}
	for (int k = 0; k < 4; k++)
		sums[k] = _mm512_sub_epi32(sums[k], excess[k]);
#elif defined(__AVX512__)
#define WIDE(p) _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)(p + i) + k))
	__m512i sums[4] = {0};
	for (; i + 128 <= n; i += 128)
		for (int k = 0; k < 4; k++)
			sums[k] = _mm512_add_epi32(sums[k], _mm512_madd_epi16(WIDE(a), WIDE(b)));
#else
#define WIDE(p) _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)(p + i) + k))
	__m256i sums[4] = {0};
	for (; i + 64 <= n; i += 64)
		for (int k = 0; k < 4; k++)
			sums[k] = _mm256_add_epi32(sums[k], _mm256_madd_epi16(WIDE(a), WIDE(b)));
#endif
	int32_t total = vi32_reduce_sum((vi32)sums[0] + (vi32)sums[1] + (vi32)sums[2] + (vi32)sums[3]);
	for (; i < n; i++)
		total += a[i] * b[i];
	return total;
}

#define PORTABLE dot_int8
#define CALL(kernel) kernel(n, (const int8_t *)a, (const int8_t *)b)
#include "pair.h"
