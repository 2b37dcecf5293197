// Vectors run along a row of the result, so each element is summed in the order
// of the inner index whatever their width, and every target gives the same bits.
#include <simdop/vec.h>

// Eight sums at once hide the latency of an add, and share each load of b.
enum { TILE = 8 };

VF32_INLINE void tile(size_t height, size_t lanes, size_t inner, size_t cols, const float *a, const float *b, float *c) {
	vf32 sum[TILE];
	for (size_t r = 0; r < height; r++)
		sum[r] = vf32_set(0);
	for (size_t k = 0; k < inner; k++) {
		const vf32 row = vf32_load_n(b + k * cols, lanes);
		for (size_t r = 0; r < height; r++)
			sum[r] = vf32_add(sum[r], vf32_mul(vf32_set(a[r * inner + k]), row));
	}
	for (size_t r = 0; r < height; r++)
		vf32_store_n(c + r * cols, lanes, sum[r]);
}

// product sets c to a times b. The matrices are stored by rows.
SIMDOP_EXPORT void product(size_t rows, size_t inner, size_t cols,
                           const float a[rows * inner], const float b[inner * cols], float c[rows * cols]) {
	VF32_FOR(j, lanes, cols) {
		size_t i = 0;
		for (; i + TILE <= rows; i += TILE)
			tile(TILE, lanes, inner, cols, a + i * inner, b + j, c + i * cols + j);
		for (; i < rows; i++)
			tile(1, lanes, inner, cols, a + i * inner, b + j, c + i * cols + j);
	}
}
