#include <simdop/vec_half.h>

// dot_float16 returns the sum of a[i]*b[i] in float32. The elements are the bits of float16 numbers.
SIMDOP_EXPORT SIMDOP_NOESCAPE float dot_float16(size_t n, const uint16_t a[n], const uint16_t b[n]) {
	// With four sums, a multiply-add need not wait for the one before it.
	vf32 sums[4] = {vf32_set(0), vf32_set(0), vf32_set(0), vf32_set(0)};
	for (; n >= 4 * VF32_LANES; n -= 4 * VF32_LANES)
		for (int k = 0; k < 4; k++, a += VF32_LANES, b += VF32_LANES)
			sums[k] = vf32_fma(vf32_load_f16(a), vf32_load_f16(b), sums[k]);

	vf32 sum = vf32_add(vf32_add(sums[0], sums[1]), vf32_add(sums[2], sums[3]));
	VF32_FOR(i, lanes, n)
		sum = vf32_fma(vf32_load_f16_n(a + i, lanes), vf32_load_f16_n(b + i, lanes), sum);
	return vf32_reduce_sum(sum);
}
