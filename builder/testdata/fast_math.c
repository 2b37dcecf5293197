// Applies the headers' functions of floats to arrays. It is compiled with the flags
// under test as NAME=fast, and without them as NAME=strict.
#include <simdop/vec_f64.h>
#include <simdop/vec_half.h>
#include <simdop/vec_math.h>

VF32_INLINE vf32 through_f16(vf32 a) {
	uint16_t h[VF32_LANES];
	vf32_store_f16(h, a);
	return vf32_load_f16(h);
}

VF32_INLINE vf32 through_bf16(vf32 a) {
	uint16_t h[VF32_LANES];
	vf32_store_bf16(h, a);
	return vf32_load_bf16(h);
}

// Each function has a loop of its own, which the compiler may vectorize.
#define CASE(number, expression) \
	case number: \
		for (size_t i = 0; i < n; i += VF32_LANES) { \
			__attribute__((unused)) const vf32 a = vf32_load(as + i), b = vf32_load(bs + i), c = vf32_load(cs + i); \
			vf32_store(out + i, expression); \
		} \
		return #expression;

// NAME returns what it has computed, or NULL after the last function.
const char *NAME(int function, size_t n, const float *as, const float *bs, const float *cs, float *restrict out) {
	switch (function) {
		CASE(0, vf32_exp(a))
		CASE(1, vf32_log(a))
		CASE(2, vf32_tanh(a))
		CASE(3, vf32_floor(a))
		CASE(4, vf32_ceil(a))
		CASE(5, vf32_trunc(a))
		CASE(6, vf32_rint(a))
		CASE(7, vf32_div(a, b))
		CASE(8, vf32_sqrt(a))
		CASE(9, vf32_fma(a, b, c))
		CASE(10, vf32_abs(a))
		CASE(11, vf32_neg(a))
		CASE(12, vf32_min(a, b))
		CASE(13, vf32_max(a, b))
		CASE(14, vf32_select(vf32_le(a, b), c, vf32_set(0)))
		CASE(15, through_f16(a))
		CASE(16, through_bf16(a))
		CASE(17, vf32_from_i32(vi32_from_f32(a)))
	case 18: // what a product loses, which is 0 unless the sum is fused
		for (size_t i = 0; i < n; i++) {
			volatile double x = 1 + i * 0x1p-40, square = x * x;
			double lost[VF64_LANES];
			vf64_store(lost, vf64_fma(vf64_set(x), vf64_set(x), vf64_set(-square)));
			out[i] = (float)lost[0];
		}
		return "vf64_fma";
	}
	return NULL;
}
