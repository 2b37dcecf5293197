#include <simdop/vec.h>

// dot returns the sum of the products of a and b.
SIMDOP_EXPORT SIMDOP_NOESCAPE float dot(size_t n, const float a[n], const float b[n]) {
	enum { SUMS = 4 }; // which hide the latency of a fused multiply-add
	vf32 sum = vf32_set(0);
	if (n >= SUMS * VF32_LANES) {
		vf32 sums[SUMS] = {sum, sum, sum, sum};
		for (; n >= SUMS * VF32_LANES; n -= SUMS * VF32_LANES, a += SUMS * VF32_LANES, b += SUMS * VF32_LANES)
			for (size_t k = 0; k < SUMS; k++)
				sums[k] = vf32_fma(vf32_load(a + k * VF32_LANES), vf32_load(b + k * VF32_LANES), sums[k]);
		sum = vf32_add(vf32_add(sums[0], sums[1]), vf32_add(sums[2], sums[3]));
	}
	size_t i = 0;
	for (; i + VF32_LANES <= n; i += VF32_LANES)
		sum = vf32_fma(vf32_load(a + i), vf32_load(b + i), sum);
	float total = vf32_reduce_sum(sum);
	for (i = n - n % VF32_LANES; i < n; i++)
		total += a[i] * b[i];
	return total;
}
