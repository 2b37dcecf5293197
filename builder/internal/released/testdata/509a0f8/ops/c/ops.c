#include <simdop/vec.h>

// saxpy adds a*x to y.
SIMDOP_EXPORT void saxpy(size_t n, float a, const float x[n], float y[n]) {
	VF32_FOR(i, lanes, n) {
		vf32 ax = vf32_mul(vf32_set(a), vf32_load_n(x + i, lanes));
		vf32_store_n(y + i, lanes, vf32_add(ax, vf32_load_n(y + i, lanes)));
	}
}

// trace sums the diagonal of a matrix.
SIMDOP_EXPORT double trace(size_t rows, size_t cols, const int16_t x[rows * cols]) {
	double sum = 0;
	for (size_t i = 0; i < rows && i < cols; i++)
		sum += x[i * cols + i];
	return sum;
}

// width tells which variant is running.
SIMDOP_EXPORT int32_t width(void) { return VF32_LANES; }
