// The float32 Adam step in C, with the bits of the Go assembly. It follows
// Coefs.Set and the formula of package kernel, operation by operation.
#include <math.h>
#include <simdop/vec.h>

enum { DECOUPLED = 1, MAXIMIZE = 2, NO_BIAS_CORRECTION = 4 };

static double power(double x, int64_t n) {
	double result = 1;
	for (; n > 0; n >>= 1) {
		if (x < 0x1p-60)
			return 0;
		if (n & 1)
			result *= x;
		x *= x;
	}
	return result;
}

VF32_INLINE vf32 zero_if_below(vf32 size, float floor, vf32 x) {
	return vf32_select(vf32_lt(size, vf32_set(floor)), vf32_set(0), x);
}

VF32_INLINE vf32 flush(vf32 x, float floor) { return zero_if_below(vf32_abs(x), floor, x); }
VF32_INLINE vf32 times(vf32 x, float factor) { return vf32_mul(x, vf32_set(factor)); }

// adam_step takes step number step, counted from 1. With most equal to n it is
// AMSGrad; otherwise most is 0. The options are a sum of 1 for decoupled decay
// (AdamW), 2 to maximize and 4 for no bias correction.
SIMDOP_EXPORT SIMDOP_NOESCAPE
void adam_step(size_t n, float param[n], const float grad[n], float m[n], float v[n],
               size_t most, float vmax[most], int64_t step, uint32_t options,
               double lr, double beta1, double beta2, double eps, double weight_decay) {
	const double min_normal = 0x1p-126, sign = options & MAXIMIZE ? -1 : 1;
	const int corrected = !(options & NO_BIAS_CORRECTION);
	const double bias_root = sqrt(1 - power(beta2, step)), root = corrected ? bias_root : 1;
	const double largest_lost = sqrt(min_normal) / sqrt(1 - beta2), keep_below = corrected ? eps : eps / bias_root;
	const double l2 = options & DECOUPLED ? 0 : weight_decay;
	const int drops_lost = largest_lost > keep_below, adjust = l2 != 0 || drops_lost;
	const float step_size = corrected ? lr * root / (1 - power(beta1, step)) : lr;
	const float decay = options & DECOUPLED ? 1 - lr * weight_decay : 1;
	const float pull = (1 - beta1) * (adjust ? 1 : sign), share = 1 - beta2;
	const float grad_floor = min_normal / (1 - beta1), share_floor = drops_lost ? 1.01 * largest_lost : largest_lost;

	VF32_FOR(i, lanes, n) {
		vf32 p = vf32_load_n(param + i, lanes), g = vf32_load_n(grad + i, lanes);
		if (adjust)
			g = vf32_add(times(flush(g, grad_floor), sign), times(p, l2));
		if (drops_lost)
			g = vf32_select(vf32_lt(vf32_abs(g), vf32_set(keep_below)), g, flush(g, share_floor));

		vf32 first = vf32_add(times(vf32_load_n(m + i, lanes), beta1), times(flush(g, grad_floor), pull));
		first = flush(first, 0x1p-100f);
		vf32_store_n(m + i, lanes, first);

		g = flush(g, share_floor);
		vf32 second = vf32_add(times(vf32_load_n(v + i, lanes), beta2), vf32_mul(times(g, share), g));
		second = zero_if_below(second, min_normal, second);
		vf32_store_n(v + i, lanes, second);
		if (most == n) {
			const vf32 before = vf32_load_n(vmax + i, lanes);
			second = vf32_max(zero_if_below(before, min_normal, before), second);
			vf32_store_n(vmax + i, lanes, second);
		}

		const vf32 ratio = vf32_div(first, vf32_add(vf32_sqrt(second), vf32_set(eps * root)));
		vf32_store_n(param + i, lanes, vf32_sub(times(p, decay), times(ratio, step_size)));
	}
}
