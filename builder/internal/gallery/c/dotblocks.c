#include <simdop/vec_int.h>

// A block stands for the 32 numbers scale * q[i].
typedef struct {
	float scale;
	int8_t q[32];
} block;

// dot_blocks returns the sum of the products of the numbers that a and b stand for, with the
// same bits on every target.
SIMDOP_EXPORT SIMDOP_NOESCAPE float dot_blocks(size_t n, const block a[n], const block b[n]) {
	// There are eight sums whatever the width, one for each four bytes of a block.
	enum { SUMS = 8, VECTORS = (SUMS + VF32_LANES - 1) / VF32_LANES };
	vf32 sums[VECTORS] = {0};
	for (size_t i = 0; i < n; i++) {
		const vf32 scale = vf32_set(a[i].scale * b[i].scale);
		for (size_t k = 0; k < VECTORS; k++) {
			const size_t at = k * VU8_LANES, left = sizeof a->q - at;
			const vi32 products = vi32_dot_i8(vi32_set(0), vu8_load_n(a[i].q + at, left), vu8_load_n(b[i].q + at, left));
			sums[k] = vf32_add(sums[k], vf32_mul(scale, vf32_from_i32(products)));
		}
	}
	float lanes[VECTORS * VF32_LANES], total = 0;
	for (size_t k = 0; k < VECTORS; k++)
		vf32_store(lanes + k * VF32_LANES, sums[k]);
	for (size_t k = 0; k < SUMS; k++)
		total += lanes[k];
	return total;
}
