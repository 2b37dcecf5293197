#include "../../internal/gallery/c/search.c"

static int64_t by_hand(size_t n, const uint8_t *s, uint8_t c) {
	size_t i = 0;
#ifdef __AVX512__
	const __m512i wanted = _mm512_set1_epi8((char)c);
#define FOUND(k) _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(s + i + 64 * k), wanted)
	while (i + 256 <= n && !(FOUND(0) | FOUND(1) | FOUND(2) | FOUND(3)))
		i += 256;
	for (; i + 64 <= n; i += 64)
		if (FOUND(0))
			return (int64_t)i + __builtin_ctzll(FOUND(0));
#else
	const __m256i wanted = _mm256_set1_epi8((char)c);
#define FOUND(k) _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(s + i) + k), wanted)
	while (i + 128 <= n && !_mm256_movemask_epi8(FOUND(0) | FOUND(1) | FOUND(2) | FOUND(3)))
		i += 128;
	for (; i + 32 <= n; i += 32)
		if (_mm256_movemask_epi8(FOUND(0)))
			return (int64_t)i + __builtin_ctz(_mm256_movemask_epi8(FOUND(0)));
#endif
	for (; i < n; i++)
		if (s[i] == c)
			return (int64_t)i;
	return -1;
}

#define PORTABLE index_byte
#define CALL(kernel) kernel(n, a, 255)
#include "pair.h"
