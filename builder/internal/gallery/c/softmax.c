#include <simdop/vec_math.h>

// load_padded fills the lanes past the end with -Inf, which changes neither the maximum nor the sum.
VF32_INLINE vf32 load_padded(const float *p, size_t lanes) {
	const vf32 x = vf32_load_n(p, lanes);
	return lanes == VF32_LANES ? x : vf32_select(vf32_first(lanes), x, vf32_set(-__builtin_inff()));
}

// softmax sets y[i] to exp(x[i]) over the sum of all exp(x[j]). y may be x.
// Every result is NaN if x has a NaN or +Inf, or nothing but -Inf.
SIMDOP_EXPORT SIMDOP_NOESCAPE void softmax(size_t n, const float x[n], float y[n]) {
	vf32 largest = vf32_set(-__builtin_inff());
	VF32_FOR(i, lanes, n)
		largest = vf32_max(load_padded(x + i, lanes), largest);

	// Taking the maximum away leaves the quotients as they are, and nothing overflows.
	const vf32 shift = vf32_set(vf32_reduce_max(largest));
	vf32 sum = vf32_set(0);
	VF32_FOR(i, lanes, n) {
		const vf32 e = vf32_exp(vf32_sub(load_padded(x + i, lanes), shift));
		vf32_store_n(y + i, lanes, e);
		sum = vf32_add(sum, e);
	}

	const vf32 scale = vf32_set(1 / vf32_reduce_sum(sum));
	VF32_FOR(i, lanes, n)
		vf32_store_n(y + i, lanes, vf32_mul(vf32_load_n(y + i, lanes), scale));
}
