#include "../../internal/gallery/c/hamming.c"

#ifdef __AVX512__
#define X(name) _mm512_##name
typedef __m512i_u vector;
#else
#define X(name) _mm256_##name
typedef __m256i_u vector;
#endif

static uint64_t by_hand(size_t n, const uint8_t *a, const uint8_t *b) {
	vector sum = {0};
	size_t i = 0;
	for (; i + 4 * sizeof sum <= n; i += 4 * sizeof sum) {
		const vector *x = (const vector *)(a + i), *y = (const vector *)(b + i);
#ifdef SIMDOP_AVX512ICL
		for (int k = 0; k < 4; k++)
			sum += _mm512_popcnt_epi64(x[k] ^ y[k]);
#else
		static const uint8_t ones[64] = {
#define ONES 0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4
			ONES, ONES, ONES, ONES};
		const vector table = *(const vector *)ones, nibble = X(set1_epi8)(15);
		vector counts = {0};
		for (int k = 0; k < 4; k++) {
			const vector bits = x[k] ^ y[k];
			counts = X(add_epi8)(counts, X(shuffle_epi8)(table, bits & nibble));
			counts = X(add_epi8)(counts, X(shuffle_epi8)(table, X(srli_epi16)(bits, 4) & nibble));
		}
		sum += X(sad_epu8)(counts, (vector){0});
#endif
	}
	uint64_t total = 0;
	for (size_t k = 0; k < sizeof sum / 8; k++)
		total += (uint64_t)sum[k];
	for (; i < n; i++)
		total += (uint64_t)__builtin_popcount(a[i] ^ b[i]);
	return total;
}

#define PORTABLE hamming_distance
#define CALL(kernel) kernel(n, a, b)
#include "pair.h"
