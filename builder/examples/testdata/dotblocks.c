#include "../../internal/gallery/c/dotblocks.c"

// A block fills 256 bits, so AVX-512 has the same code.
static float by_hand(size_t n, const block *a, const block *b) {
	__m256 sum = _mm256_setzero_ps();
	for (size_t i = 0; i < n; i++) {
#define WIDE(p, half) _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)p[i].q + half))
		const __m256i products = _mm256_hadd_epi32(_mm256_madd_epi16(WIDE(a, 0), WIDE(b, 0)), _mm256_madd_epi16(WIDE(a, 1), WIDE(b, 1)));
		sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_set1_ps(a[i].scale * b[i].scale), _mm256_cvtepi32_ps(products)));
	}
	return sum[0] + sum[1] + sum[4] + sum[5] + sum[2] + sum[3] + sum[6] + sum[7]; // in the order of the bytes
}

#define PORTABLE dot_blocks
#define CALL(kernel) kernel(n / sizeof(block), (const block *)a, (const block *)b)
#include "pair.h"
