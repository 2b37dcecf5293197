#include <simdop/vec.h>

// saxpy adds a*x to y.
SIMDOP_EXPORT void saxpy(size_t n, float a, const float x[n], float y[n]) {
	VF32_FOR(i, lanes, n) {
		vf32 ax = vf32_mul(vf32_set(a), vf32_load_n(x + i, lanes));
		vf32_store_n(y + i, lanes, vf32_add(ax, vf32_load_n(y + i, lanes)));
	}
}
