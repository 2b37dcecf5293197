#include <simdop/vec_int.h>

// hamming_distance returns the number of bits in which a and b differ.
SIMDOP_EXPORT SIMDOP_NOESCAPE uint64_t hamming_distance(size_t n, const uint8_t a[n], const uint8_t b[n]) {
	// Four counts of at most 8 fit in a byte, and the count of a chunk fits in an int32_t.
	enum { STEP = 4 * VU8_LANES, CHUNK = 1 << 20 };
	uint64_t total = 0;
	while (n > 0) {
		const size_t chunk = n < CHUNK ? n : CHUNK, rest = chunk % STEP;
		vi32 sum = vi32_set(0);
		for (const uint8_t *end = a + chunk - rest; a < end; a += STEP, b += STEP) {
			vu8 counts = vu8_set(0);
			for (size_t k = 0; k < STEP; k += VU8_LANES)
				counts = vu8_add(counts, vu8_popcount(vu8_xor(vu8_load(a + k), vu8_load(b + k))));
			sum = vi32_sum_u8(sum, counts);
		}
		VU8_FOR(i, lanes, rest)
			sum = vi32_sum_u8(sum, vu8_popcount(vu8_xor(vu8_load_n(a + i, lanes), vu8_load_n(b + i, lanes))));
		total += (uint64_t)vi32_reduce_sum(sum);
		n -= chunk;
	}
	return total;
}
