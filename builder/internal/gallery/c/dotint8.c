#include <simdop/vec_int.h>

// dot_int8 returns the sum of the products of a and b, which wraps as an int32 does.
SIMDOP_EXPORT SIMDOP_NOESCAPE int32_t dot_int8(size_t n, const int8_t a[n], const int8_t b[n]) {
	enum { SUMS = 4, STEP = SUMS * VU8_LANES }; // several sums hide the latency of each
	vi32 sums[SUMS] = {0};
	for (; n >= STEP; n -= STEP, a += STEP, b += STEP)
		for (size_t k = 0; k < SUMS; k++)
			sums[k] = vi32_dot_i8(sums[k], vu8_load(a + k * VU8_LANES), vu8_load(b + k * VU8_LANES));
	vi32 sum = vi32_add(vi32_add(sums[0], sums[1]), vi32_add(sums[2], sums[3]));
	VU8_FOR(i, lanes, n)
		sum = vi32_dot_i8(sum, vu8_load_n(a + i, lanes), vu8_load_n(b + i, lanes));
	return vi32_reduce_sum(sum);
}
